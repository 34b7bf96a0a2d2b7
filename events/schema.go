package events

import "embed"

// Schemas holds JSON Schemas of draft 2020-12, each named schema/NAME.schema.json. Those of [Message], [Request],
// [Control], [Batch] and [Comparison] are message, request-event, control-event, batch-event and comparison-event.
// They allow fields and values that a later release may add. That of an audit's policy is audit-policy.
//
//go:embed schema/*.schema.json
var Schemas embed.FS
