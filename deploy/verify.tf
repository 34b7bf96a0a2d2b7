# With var.verify_datasets, the worker may look in BigQuery to confirm a repair.

locals {
  # The last dot or colon ends the project, whose ID may itself hold both, as in example.com:shop.
  dataset_form      = "^(?:(?P<project>.+)[.:])?(?P<dataset>[^.:]*)$"
  verified_datasets = { for name in var.verify_datasets : name => regex(local.dataset_form, name) }

  # A stream's metrics tell late rows from rows that a repair has missed.
  verify_permissions = length(var.verify_datasets) > 0 ? ["monitoring.timeSeries.list"] : []
}

resource "google_project_service" "verify" {
  count = length(var.verify_datasets) > 0 ? 1 : 0

  project            = local.project
  service            = "bigquery.googleapis.com"
  disable_on_destroy = false
}

# Queries run in the worker's own project, wherever the tables are. This role reads no data.
resource "google_project_iam_member" "verify" {
  count = length(google_project_service.verify)

  project = google_project_service.verify[0].project
  role    = "roles/bigquery.jobUser"
  member  = local.member.worker
}

# google_bigquery_dataset_iam_member would remove a dataset's authorized views. This adds one entry.
resource "google_bigquery_dataset_access" "verify" {
  for_each   = local.verified_datasets
  depends_on = [google_project_service.verify]

  project       = coalesce(each.value.project, var.project)
  dataset_id    = each.value.dataset
  role          = "READER" # A dataset's name for roles/bigquery.dataViewer
  user_by_email = google_service_account.this["worker"].email
}
