# Every grant adds one member, and leaves the rest of the policy alone.

locals {
  stream_projects = var.stream_projects == null ? toset([var.project]) : var.stream_projects
  member          = { for key, account in google_service_account.this : key => account.member }

  publishers = merge(
    { worker = { topic = "events", member = local.member.worker } },
    # The worker asks for a tick when it has started a job.
    { "worker ticks" = { topic = "control", member = local.member.worker } },
    { for topic in var.audit == null ? [] : ["requests", "events"] : "audit ${topic}" => { topic = topic, member = local.audit_member } },
    { for member in var.access.requesters : "requests ${member}" => { topic = "requests", member = member } },
    { for member in var.access.controllers : "control ${member}" => { topic = "control", member = member } },
  )

  database_users = merge(
    { worker = { role = "roles/datastore.user", member = local.member.worker } },
    { status = { role = "roles/datastore.viewer", member = local.member.status } },
    { for key in keys(local.audits) : key => { role = "roles/datastore.user", member = local.audit_member } },
    { for member in var.access.readers : member => { role = "roles/datastore.viewer", member = member } },
  )
}

resource "google_service_account" "this" {
  for_each = {
    worker = "Runs the Backfill function"
    status = "Runs the Status function"
    push   = "Calls the Backfill function for Pub/Sub"
    build  = "Tests, builds and deploys the functions"
  }

  project      = local.project
  account_id   = "${var.name}-${each.key}"
  display_name = "Backfiller ${each.key}"
  description  = each.value
}

# The ID of a deleted custom role cannot be used again for up to 37 days, so each role's ID ends with a
# random suffix that is made and destroyed with it. A role that exists keeps the ID that it has.
resource "terraform_data" "backfill_role" {
  for_each = local.stream_projects
}

# The predefined roles that can start a backfill can also delete streams.
resource "google_project_iam_custom_role" "backfill" {
  for_each   = local.stream_projects
  depends_on = [google_project_service.api]

  project = each.key
  role_id = "${local.identifier}_backfill_${substr(terraform_data.backfill_role[each.key].id, 0, 8)}"
  title   = "Backfiller worker"
  permissions = concat([
    "datastream.streams.get",
    "datastream.objects.get",
    "datastream.objects.list",
    "datastream.objects.startBackfillJob",
    "datastream.objects.stopBackfillJob",
    "datastream.connectionProfiles.discover",
  ], var.check_sources ? ["datastream.connectionProfiles.get"] : [], local.verify_permissions)

  lifecycle {
    ignore_changes = [role_id]
  }
}

resource "google_project_iam_member" "backfill" {
  for_each = local.stream_projects

  project = each.key
  role    = google_project_iam_custom_role.backfill[each.key].name
  member  = local.member.worker
}

resource "google_project_iam_member" "database" {
  for_each = local.database_users

  project = local.project
  role    = each.value.role
  member  = each.value.member

  condition {
    title      = "Only the database of ${var.name}"
    expression = "resource.name == \"projects/${var.project}/databases/${var.database}\""
  }
}

resource "google_pubsub_topic_iam_member" "publisher" {
  for_each = local.publishers

  project = local.project
  topic   = google_pubsub_topic.this[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = each.value.member
}

# A consumer may pull from the shared subscription, or attach one of its own to the topic.
resource "google_pubsub_subscription_iam_member" "consumer" {
  for_each = var.access.consumers

  project      = local.project
  subscription = google_pubsub_subscription.pull["events"].name
  role         = "roles/pubsub.subscriber"
  member       = each.key
}

resource "google_pubsub_topic_iam_member" "consumer" {
  for_each = var.access.consumers

  project = local.project
  topic   = google_pubsub_topic.this["events"].name
  role    = "roles/pubsub.subscriber"
  member  = each.key
}
