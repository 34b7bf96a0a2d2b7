package doctor

import (
	"cmp"
	"context"
	"fmt"

	"cloud.google.com/go/firestore/apiv1/admin/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/store"
)

const storeRole = "roles/datastore.viewer"

// indexes makes every search that the worker can, both as a list and as a count. Firestore refuses
// one without an index even if its range is empty, as this one is, so the check reads no record.
func (d Deployment) indexes(ctx context.Context) (found []Finding) {
	for _, scan := range store.Scans() {
		empty := store.Range{Scan: scan, From: "!", To: "#"}
		_, err := d.Store.List(ctx, store.Query{Range: empty, Limit: 1})
		if err == nil {
			_, err = d.Store.Count(ctx, empty)
		}
		if status.Code(err) == codes.FailedPrecondition {
			found = append(found, Problem.say("%s cannot be searched by %s: %v", scan.Kind, scan.Field, err).
				fix(applyModule+" Then wait until the index is built."))
		} else if err != nil {
			return append(found, failed("the store", storeRole, err))
		}
	}
	if d.Emulated {
		return orOK(found, "All %d searches work. Only Firestore itself can miss an index.", len(store.Scans()))
	}
	return orOK(found, "All %d searches work.", len(store.Scans()))
}

func (d Deployment) ttl(ctx context.Context) (found []Finding) {
	if d.Firestore == nil {
		return notEmulated("TTL policies")
	}
	for _, kind := range store.Expiring() {
		name := fmt.Sprintf("projects/%s/databases/%s/collectionGroups/%s/fields/expires", d.Project,
			cmp.Or(d.Database, "(default)"), kind)
		field, err := d.Firestore.GetField(ctx, &adminpb.GetFieldRequest{Name: name})
		switch policy := field.GetTtlConfig(); {
		case err != nil && status.Code(err) != codes.NotFound:
			return append(found, failed("the TTL policies", "roles/datastore.indexAdmin", err))
		case policy == nil:
			found = append(found, Warning.say("%s has no TTL policy, so its finished records are kept for ever.",
				kind).fix(applyModule))
		case policy.GetState() != adminpb.Field_TtlConfig_ACTIVE:
			found = append(found, Warning.say("The TTL policy of %s is %s.", kind, policy.GetState()).
				fix("Wait if it is being created. Otherwise see Firestore's Time-to-live page in the console."))
		}
	}
	return orOK(found, "Finished records are deleted when they expire.")
}
