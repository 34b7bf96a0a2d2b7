package doctor

import (
	"context"
	"strings"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
)

const maxStreams = 100

func (d Deployment) streams(ctx context.Context) (found []Finding) {
	if d.Datastream == nil {
		return noEmulator("Datastream", "DATASTREAM_EMULATOR_HOST")
	}
	for _, project := range d.StreamProjects {
		found = append(found, d.streamsIn(ctx, project)...)
	}
	return found
}

func (d Deployment) streamsIn(ctx context.Context, project string) (found []Finding) {
	list := d.Datastream.ListStreams(ctx, &pb.ListStreamsRequest{Parent: "projects/" + project + "/locations/-"})
	streams, more, err := take(list.All(), maxStreams)
	for _, s := range streams {
		found = append(found, judgeStream(s)...)
	}
	page, _ := list.Response.(*pb.ListStreamsResponse)
	switch {
	case err != nil:
		return append(found, failed("the streams of "+project, "roles/datastream.viewer", err))
	case more:
		return append(found,
			Unchecked.say("%s has more than %d streams.", project, maxStreams).fix("Look at the rest in the console."))
	case len(page.GetUnreachable()) > 0:
		return append(found,
			Unchecked.say("Datastream could not reach %s.", strings.Join(page.GetUnreachable(), ", ")).fix("Try again."))
	case len(streams) == 0:
		return []Finding{Warning.say("%s has no stream.",
			project).fix("If the streams are in another project, name it with --stream-project.")}
	}
	return found
}

// judgeStream finds no Problem, since Backfiller may not be meant for this stream.
func judgeStream(s *pb.Stream) (found []Finding) {
	name, destination := s.GetName(), s.GetDestinationConfig()
	source, takesFilters := sourceOf(s.GetSourceConfig())
	switch s.GetState() {
	case pb.Stream_RUNNING:
	case pb.Stream_FAILED_PERMANENTLY:
		found = append(found, Warning.say("%s, from %s, has failed permanently, so its requests fail.", name,
			source).fix("Recover the stream in Datastream."))
	default:
		found = append(found, Warning.say("%s, from %s, is %s, so its requests wait.", name, source,
			s.GetState()).fix("Start or resume the stream in Datastream."))
	}
	if !takesFilters {
		found = append(found, Warning.say("%s is from %s, which takes no filter.", name, source).
			fix("Only a full reload can repair it, which needs BACKFILLER_ALLOW_FULL."))
	}
	if destination.GetBigqueryDestinationConfig().GetAppendOnly() != nil || destination.GetGcsDestinationConfig() != nil {
		found = append(found,
			Warning.say("%s, from %s, has an append-only destination, so a backfill adds copies of rows.", name, source).
				fix("Remove duplicates by primary key when reading the destination."))
	}
	return orOK(found, "%s, from %s, is running.", name, source)
}

func sourceOf(c *pb.SourceConfig) (name string, takesFilters bool) {
	switch {
	case c.GetOracleSourceConfig() != nil:
		return "Oracle", true
	case c.GetMysqlSourceConfig() != nil:
		return "MySQL", true
	case c.GetPostgresqlSourceConfig() != nil:
		return "PostgreSQL", true
	case c.GetSqlServerSourceConfig() != nil:
		return "SQL Server", true
	case c.GetSpannerSourceConfig() != nil:
		return "Spanner", true
	case c.GetSalesforceSourceConfig() != nil:
		return "Salesforce", false
	case c.GetMongodbSourceConfig() != nil:
		return "MongoDB", false
	}
	return "another kind of source", false
}
