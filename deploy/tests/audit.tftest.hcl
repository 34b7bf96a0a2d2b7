# The audit's job, its rights and its alerts, against a mock provider.

mock_provider "google" {
  source = "./tests/mocks"
}

override_resource {
  target = google_service_account.audit["audit"]
  values = {
    email  = "backfiller-audit@acme.iam.gserviceaccount.com"
    member = "serviceAccount:backfiller-audit@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/backfiller-audit@acme.iam.gserviceaccount.com"
  }
}

variables {
  project = "acme"
}

run "a_deployment_without_it_has_none_of_it" {
  assert {
    condition = 0 == sum([for made in [
      google_project_service.audit, google_service_account.audit, google_cloud_run_v2_job.audit, google_cloud_scheduler_job.audit,
      google_artifact_registry_repository.audit, google_secret_manager_secret.policy, google_project_iam_custom_role.audit,
    ] : length(made)])
    error_message = "Nothing of the audit may be made by default."
  }

  assert {
    condition     = output.audit_command == null && !can(google_logging_metric.this["audits"]) && !can(google_monitoring_alert_policy.this["Audit stopped"])
    error_message = "An audit that was never asked for must not be missed."
  }
}

run "the_job_has_its_secrets_its_network_and_no_more_rights_than_it_needs" {
  variables {
    audit = {
      policy   = "streams: [{stream: s, sourceUrlEnv: SHOP_URL}, {stream: t, sourceUrlEnv: BILLING_URL}, {stream: watched}]"
      datasets = ["shop", "lake.billing"]
      secrets  = { SHOP_URL = "shop-url", BILLING_URL = "projects/vault/secrets/billing-url" }
      tasks    = 4
      network  = { name = "private", subnetwork = "jobs" }
    }
  }

  assert {
    condition = [
      for job in [google_cloud_run_v2_job.audit["audit"].template[0]] :
      [job.task_count, job.template[0].service_account, job.template[0].vpc_access[0].network_interfaces[0].subnetwork]
    ] == [[4, "backfiller-audit@acme.iam.gserviceaccount.com", "jobs"]]
    error_message = "The job must run its tasks as the audit's account, in the given network."
  }

  assert {
    condition = {
      for env in google_cloud_run_v2_job.audit["audit"].template[0].template[0].containers[0].env :
      env.name => env.value_source[0].secret_key_ref[0].secret if length(env.value_source) > 0
    } == { SHOP_URL = "shop-url", BILLING_URL = "projects/vault/secrets/billing-url" }
    error_message = "Each URL must reach the job by reference."
  }

  assert {
    condition = toset([for grant in google_secret_manager_secret_iam_member.audit : "${grant.project}/${grant.secret_id} ${grant.member}"]) == toset([
      for secret in ["acme/backfiller-audit-policy", "acme/shop-url", "vault/billing-url"] :
      "${secret} serviceAccount:backfiller-audit@acme.iam.gserviceaccount.com"
    ])
    error_message = "The audit alone may read its secrets, and no others."
  }

  assert {
    condition     = !anytrue([for p in google_project_iam_custom_role.audit["acme"].permissions : strcontains(p, "BackfillJob")])
    error_message = "Only the worker may start a backfill."
  }

  assert {
    condition = toset([
      for grant in google_pubsub_topic_iam_member.publisher : grant.topic if strcontains(grant.member, "-audit@")
    ]) == toset(["backfiller-requests", "backfiller-events"])
    error_message = "The audit publishes requests and events, and may not lift a pause."
  }

  assert {
    condition     = toset([for grant in google_bigquery_dataset_access.audit : "${grant.project}.${grant.dataset_id} ${grant.role}"]) == toset(["acme.shop READER", "lake.billing READER"])
    error_message = "The audit reads the copies, and writes none."
  }

  assert {
    condition     = google_cloud_scheduler_job.audit["audit"].paused && endswith(google_cloud_scheduler_job.audit["audit"].http_target[0].uri, "/jobs/backfiller-audit:run")
    error_message = "The schedule must wait for the image, and then start the job."
  }

  assert {
    condition = alltrue([
      for name in ["Wrong table", "Overdue table", "Audit stopped"] :
      strcontains(google_monitoring_alert_policy.this[name].conditions[0].condition_prometheus_query_language[0].query, "monitored_resource=\"cloud_run_job\"")
    ]) && strcontains(google_logging_metric.this["wrong"].filter, "job_name=\"backfiller-audit\"")
    error_message = "The three alerts must go by the job's log."
  }
}

run "a_url_in_place_of_a_secret_is_refused" {
  command = plan

  variables {
    audit = { policy = "streams: [{stream: s, sourceUrlEnv: A}]", datasets = [], secrets = { A = "postgres://u:p@db/shop" } }
  }

  expect_failures = [var.audit]
}

run "a_source_without_a_secret_is_refused" {
  command = plan

  variables {
    audit = { policy = "streams: [{stream: s, sourceUrlEnv: A}]", datasets = [] }
  }

  expect_failures = [var.audit]
}
