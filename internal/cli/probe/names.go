package probe

import (
	"context"
	"fmt"
	"path"
	"strings"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// names settles the two questions that need no job.
func (p *Probe) names(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := p.config.Table.Stream + "/objects/" + path.Base(p.target.Object)
	object, err := p.raw.GetStreamObject(ctx, &pb.GetStreamObjectRequest{Name: asked})
	if err != nil {
		return fmt.Errorf("reading the table: %w", err)
	}
	p.add(Finding{
		Question: ProjectForm, Answer: projectForm(object.GetName()),
		Detail: fmt.Sprintf("Asked with the project's %s, Datastream answered with its %s.", projectForm(asked),
			projectForm(object.GetName())),
	})
	p.add(p.lookUpCase(ctx, object))
	return nil
}

func projectForm(name string) Answer {
	project, _, _ := strings.Cut(strings.TrimPrefix(name, "projects/"), "/")
	if strings.Trim(project, "0123456789") == "" {
		return ByNumber
	}
	return ByID
}

func (p *Probe) lookUpCase(ctx context.Context, object *pb.StreamObject) Finding {
	lookUp := func(id *pb.SourceObjectIdentifier) (*pb.StreamObject, error) {
		return p.raw.LookupStreamObject(ctx, &pb.LookupStreamObjectRequest{
			Parent: p.target.Stream.Name, SourceObjectIdentifier: id,
		})
	}
	f, other := Finding{Question: LookUpCase, Answer: NotSeen}, otherCase(object.GetSourceObject())
	if _, err := lookUp(object.GetSourceObject()); err != nil {
		f.Detail = fmt.Sprintf("Look-up failed with the exact name: %q.", err)
		return f
	}
	found, err := lookUp(other)
	switch {
	case proto.Equal(other, object.GetSourceObject()):
		f.Detail = "The table's name has no other case."
	case err == nil && path.Base(found.GetName()) == path.Base(object.GetName()):
		f.Answer, f.Detail = Ignored, "The name in another case found the table."
	case err == nil || status.Code(err) == codes.NotFound:
		f.Answer, f.Detail = Respected, "The name in another case did not find the table."
	default:
		f.Detail = fmt.Sprintf("Look-up failed: %q.", err)
	}
	return f
}

// otherCase changes the case of the field "table", which the identifier of every SQL source has.
func otherCase(id *pb.SourceObjectIdentifier) *pb.SourceObjectIdentifier {
	other := proto.CloneOf(id)
	other.ProtoReflect().Range(func(kind protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if kind.Message() == nil {
			return true
		}
		if field := kind.Message().Fields().ByName("table"); field != nil {
			v.Message().Set(field, protoreflect.ValueOfString(flipCase(v.Message().Get(field).String())))
		}
		return true
	})
	return other
}

func flipCase(name string) string {
	if upper := strings.ToUpper(name); upper != name {
		return upper
	}
	return strings.ToLower(name)
}
