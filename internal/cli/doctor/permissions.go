package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/bigquery/v2"
	"google.golang.org/api/cloudresourcemanager/v3"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/backfiller/backfiller/internal/destination"
)

// WorkerPermissions lists what the worker needs in each project that holds streams.
func WorkerPermissions() []string {
	return []string{
		"datastream.streams.get", "datastream.objects.get", "datastream.objects.list",
		"datastream.objects.startBackfillJob", "datastream.objects.stopBackfillJob",
	}
}

// DiscoverPermission lets the worker learn a table's columns. The worker can do without it.
const DiscoverPermission = "datastream.connectionProfiles.discover"

// IAM tests permissions without using them.
type IAM interface {
	// Held returns those of the permissions that a service account, or else the caller, has in a project.
	Held(ctx context.Context, account, project string, permissions []string) ([]string, error)
	// HeldOnTable is Held for a table in BigQuery.
	HeldOnTable(ctx context.Context, account string, table destination.TableID, permissions []string) ([]string, error)
}

const enableTesting = "Enable the Cloud Resource Manager API. For --as, " +
	"also enable the IAM Service Account Credentials API, and grant yourself roles/iam.serviceAccountTokenCreator on " +
	"that account."

func (d Deployment) permissions(ctx context.Context) (found []Finding) {
	if d.IAM == nil {
		return notEmulated("permissions")
	}
	for _, project := range d.StreamProjects {
		found = append(found, d.permissionsIn(ctx, project))
	}
	if d.Account == "" {
		found = append(found, Unchecked.say("Those are the caller's permissions, and not the worker's.").
			fix("Add --as with the worker's account, by default backfiller-worker@%s.iam.gserviceaccount.com.", d.Project))
	}
	return found
}

func (d Deployment) permissionsIn(ctx context.Context, project string) Finding {
	who := cmp.Or(d.Account, "The caller")
	held, err := d.IAM.Held(ctx, d.Account, project, append(WorkerPermissions(), DiscoverPermission))
	missing := strings.Join(slices.DeleteFunc(WorkerPermissions(),
		func(p string) bool { return slices.Contains(held, p) }), ", ")
	switch {
	case err != nil:
		return Unchecked.say("Testing permissions in %s failed: %v", project, err).fix(enableTesting)
	case missing == "" && !slices.Contains(held, DiscoverPermission):
		return Warning.say(
			"%s lacks %s in %s. Without it, the worker runs requests as written, with the warning COLUMNS_UNKNOWN.", who,
			DiscoverPermission, project).
			fix(applyModule + " If you mean to do without it, set BACKFILLER_DISCOVER=false.")
	case missing == "":
		return OK.say("%s has the worker's Datastream permissions in %s.", who, project)
	case d.Account == "":
		return Warning.say("%s lacks %s in %s.", who, missing,
			project).fix("Nothing, unless the caller is the worker or is to run backfiller probe.")
	default:
		return Problem.say("%s lacks %s in %s.", who, missing, project).
			fix("Add the project to the module's stream_projects, and apply it. " +
				"A grant with a condition on the stream does not show here.")
	}
}

// ResourceManager is the IAM of Google Cloud.
type ResourceManager struct {
	// Endpoint, if set, is the URL of a stand-in for its APIs that needs no credentials.
	Endpoint string
}

// Held implements IAM.
func (r ResourceManager) Held(ctx context.Context, account, project string, permissions []string) ([]string, error) {
	opts, sign, err := r.actAs(ctx, account)
	if err != nil {
		return nil, err
	}
	service, err := cloudresourcemanager.NewService(ctx, opts...)
	if err != nil {
		return nil, err
	}
	call := service.Projects.TestIamPermissions("projects/"+project,
		&cloudresourcemanager.TestIamPermissionsRequest{Permissions: permissions})
	sign(call.Header())
	answer, err := call.Context(ctx).Do()
	if err != nil {
		return nil, err
	}
	return answer.Permissions, nil
}

// HeldOnTable implements IAM.
func (r ResourceManager) HeldOnTable(
	ctx context.Context, account string, table destination.TableID, permissions []string,
) ([]string, error) {
	opts, sign, err := r.actAs(ctx, account)
	if err != nil {
		return nil, err
	}
	service, err := bigquery.NewService(ctx, opts...)
	if err != nil {
		return nil, err
	}
	name := "projects/" + table.Project + "/datasets/" + table.Dataset + "/tables/" + table.Table
	call := service.Tables.TestIamPermissions(name, &bigquery.TestIamPermissionsRequest{Permissions: permissions})
	sign(call.Header())
	answer, err := call.Context(ctx).Do()
	if err != nil {
		return nil, err
	}
	return answer.Permissions, nil
}

// actAs returns the options of a client for a service account, or else the caller, and a function
// that signs each of its calls.
func (r ResourceManager) actAs(ctx context.Context, account string) ([]option.ClientOption, func(http.Header), error) {
	if account == "" {
		return r.options(), func(http.Header) {}, nil
	}
	token, err := r.token(ctx, account)
	if err != nil {
		return nil, nil, fmt.Errorf("acting as %s: %w", account, err)
	}
	opts := append(r.options(), option.WithoutAuthentication()) // The caller's token would replace the account's.
	return opts, func(h http.Header) { h.Set("Authorization", "Bearer "+token) }, nil
}

// token returns a short-lived token of a service account.
func (r ResourceManager) token(ctx context.Context, account string) (string, error) {
	service, err := iamcredentials.NewService(ctx, r.options()...)
	if err != nil {
		return "", err
	}
	request := &iamcredentials.GenerateAccessTokenRequest{
		Scope: []string{cloudresourcemanager.CloudPlatformReadOnlyScope}, Lifetime: "300s",
	}
	answer, err := service.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+account,
		request).Context(ctx).Do()
	if err != nil {
		return "", err
	}
	return answer.AccessToken, nil
}

func (r ResourceManager) options() []option.ClientOption {
	if r.Endpoint == "" {
		return nil
	}
	return []option.ClientOption{option.WithEndpoint(r.Endpoint), option.WithoutAuthentication()}
}
