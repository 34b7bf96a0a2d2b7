output "deploy_command" {
  description = "Tests and deploys the functions. Run it in the root of Backfiller's checkout."
  value       = <<-END
    gcloud builds submit --project=${var.project} \
      --service-account=${google_service_account.this["build"].name} \
      --gcs-source-staging-dir=gs://${google_storage_bucket.source.name}/source \
      --substitutions='_NAME=${var.name},_REGION=${var.region},_DATABASE=${var.database},_TIMEOUT=${var.function_timeout}'
  END
}

output "audit_command" {
  description = "Builds the audit's image and starts its schedule, or null without audit. Run it after deploy_command."
  value       = var.audit == null ? null : <<-END
    gcloud builds submit --config=deploy/audit.cloudbuild.yaml --project=${var.project} \
      --service-account=${google_service_account.this["build"].name} \
      --gcs-source-staging-dir=gs://${google_storage_bucket.source.name}/source \
      --substitutions='_NAME=${var.name},_REGION=${var.region},_IMAGE=${google_artifact_registry_repository.audit["audit"].registry_uri}/audit'
  END
}

output "topics" {
  description = "The full names of the requests, control, events and dead-letters topics."
  value       = { for key, topic in google_pubsub_topic.this : key => topic.id }
}

output "subscriptions" {
  description = "The full names of the pull subscriptions to events and dead-letters."
  value       = { for key, subscription in google_pubsub_subscription.pull : key => subscription.id }
}

output "event_table" {
  description = "The BigQuery table that keeps the events, or null without event_archive."
  value       = one([for subscription in google_pubsub_subscription.archive : subscription.bigquery_config[0].table])
}

output "service_accounts" {
  description = "The addresses of the worker, status, push and build accounts, and of the audit's two."
  value       = { for key, account in merge(google_service_account.this, google_service_account.audit) : key => account.email }
}

output "custom_roles" {
  description = "The full names of the custom roles. Their IDs have a random suffix."
  value = [
    for role in concat(values(google_project_iam_custom_role.backfill), values(google_project_iam_custom_role.audit), [google_project_iam_custom_role.invokers]) :
    "projects/${role.project}/roles/${role.role_id}"
  ]
}

output "status_url" {
  description = "Where the Status function answers, once it is deployed."
  value       = local.url.status
}
