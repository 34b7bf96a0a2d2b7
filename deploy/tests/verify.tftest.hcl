# The worker's access to BigQuery, and the alert on its results, against a mock provider.

mock_provider "google" {
  source = "./tests/mocks"
}

override_resource {
  target = google_service_account.this["worker"]
  values = {
    email  = "worker@acme.iam.gserviceaccount.com"
    member = "serviceAccount:worker@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/worker@acme.iam.gserviceaccount.com"
  }
}

variables {
  project = "acme"
}

run "nothing_is_granted_or_enabled_without_datasets" {
  assert {
    condition     = length(google_project_service.verify) + length(google_project_iam_member.verify) + length(google_bigquery_dataset_access.verify) == 0
    error_message = "BigQuery must be left alone by default."
  }

  assert {
    condition = alltrue([
      for c in google_monitoring_alert_policy.this["Unconfirmed repairs"].conditions[0].condition_prometheus_query_language :
      strcontains(c.query, "user_backfiller_unconfirmed{")
    ]) && endswith(google_logging_metric.this["unconfirmed"].filter, "jsonPayload.kind=\"unconfirmed\"")
    error_message = "The alert must exist even so, since a request with verify is then unchecked."
  }
}

run "the_worker_reads_only_the_listed_datasets" {
  variables {
    verify_datasets = ["sales", "lake.stock", "lake:billing", "example.com:shop.orders"]
  }

  assert {
    condition = toset([for g in google_bigquery_dataset_access.verify : "${g.user_by_email} ${g.role} ${g.project} ${g.dataset_id}"]) == toset(formatlist(
      "worker@acme.iam.gserviceaccount.com READER %s", ["acme sales", "lake stock", "lake billing", "example.com:shop orders"],
    ))
    error_message = "The worker must be a reader of each dataset, in that dataset's project."
  }

  assert {
    condition     = [for g in google_project_iam_member.verify : "${g.member} ${g.role} ${g.project}"] == ["serviceAccount:worker@acme.iam.gserviceaccount.com roles/bigquery.jobUser acme"]
    error_message = "The worker must run queries in its own project, and only there."
  }

  assert {
    condition     = [for api in google_project_service.verify : "${api.project} ${api.service}"] == ["acme bigquery.googleapis.com"]
    error_message = "BigQuery's API must be enabled in the worker's project."
  }

  assert {
    condition     = contains(google_project_iam_custom_role.backfill["acme"].permissions, "monitoring.timeSeries.list")
    error_message = "The worker must read the metrics of its streams."
  }
}

run "a_table_is_not_a_dataset" {
  command = plan

  variables {
    verify_datasets = ["acme.sales.orders"]
  }

  expect_failures = [var.verify_datasets]
}
