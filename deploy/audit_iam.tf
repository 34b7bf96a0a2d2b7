# The audit reads and asks. Only the worker may start a backfill, and only the audit may read a source's URL.

locals {
  audit_member   = try(google_service_account.audit["audit"].member, null)
  audit_projects = toset(var.audit == null ? [] : local.stream_projects)
  audit_datasets = { for name in try(var.audit.datasets, []) : name => regex(local.dataset_form, name) }

  audit_secrets = var.audit == null ? {} : merge(
    { "the policy" = google_secret_manager_secret.policy["audit"].secret_id },
    { for secret in distinct(values(var.audit.secrets)) : secret => secret },
  )
}

resource "google_service_account" "audit" {
  for_each = var.audit == null ? {} : {
    audit  = "Runs the audit"
    launch = "Starts the audit for Cloud Scheduler"
  }

  project      = local.project
  account_id   = "${var.name}-${each.key}"
  display_name = "Backfiller ${each.key}"
  description  = each.value
}

# The source of the role's random suffix, for the reason given in iam.tf.
resource "terraform_data" "audit_role" {
  for_each = local.audit_projects
}

resource "google_project_iam_custom_role" "audit" {
  for_each   = local.audit_projects
  depends_on = [google_project_service.api]

  project = each.key
  role_id = "${local.identifier}_audit_${substr(terraform_data.audit_role[each.key].id, 0, 8)}"
  title   = "Backfiller audit"

  permissions = [
    "datastream.streams.get",
    "datastream.objects.get",
    "datastream.objects.list",
    "datastream.connectionProfiles.get",
    "datastream.connectionProfiles.discover",
    "monitoring.timeSeries.list",
  ]

  lifecycle {
    ignore_changes = [role_id]
  }
}

resource "google_project_iam_member" "audit_streams" {
  for_each = local.audit_projects

  project = each.key
  role    = google_project_iam_custom_role.audit[each.key].name
  member  = local.audit_member
}

resource "google_project_iam_member" "audit_queries" {
  for_each = local.audits

  project = google_project_service.audit["bigquery"].project
  role    = "roles/bigquery.jobUser"
  member  = local.audit_member
}

resource "google_bigquery_dataset_access" "audit" {
  for_each   = local.audit_datasets
  depends_on = [google_project_service.audit]

  project       = coalesce(each.value.project, var.project)
  dataset_id    = each.value.dataset
  role          = "READER"
  user_by_email = google_service_account.audit["audit"].email
}

resource "google_secret_manager_secret_iam_member" "audit" {
  for_each = local.audit_secrets

  project   = try(regex("^projects/([^/]+)/", each.value)[0], google_project_service.audit["secretmanager"].project)
  secret_id = basename(each.value)
  role      = "roles/secretmanager.secretAccessor"
  member    = local.audit_member
}

resource "google_cloud_run_v2_job_iam_member" "audit" {
  for_each = var.audit == null ? {} : {
    "roles/run.invoker"   = google_service_account.audit["launch"].member
    "roles/run.developer" = local.member.build
  }

  project  = local.project
  location = var.region
  name     = google_cloud_run_v2_job.audit["audit"].name
  role     = each.key
  member   = each.value
}

resource "google_service_account_iam_member" "build_acts_as_audit" {
  for_each = local.audits

  service_account_id = google_service_account.audit["audit"].name
  role               = "roles/iam.serviceAccountUser"
  member             = local.member.build
}
