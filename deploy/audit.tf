# With var.audit, Cloud Scheduler starts `backfiller audit run` as a Cloud Run job. audit_iam.tf has its rights.

locals {
  audits = var.audit == null ? {} : { audit = var.audit }
}

resource "google_project_service" "audit" {
  for_each = toset(var.audit == null ? [] : ["bigquery", "secretmanager"])

  project            = local.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

resource "google_artifact_registry_repository" "audit" {
  for_each = local.audits

  project       = local.project
  location      = var.region
  repository_id = var.name
  format        = "DOCKER"
}

# The policy holds no secret. A secret is only the one way to give a job a file.
resource "google_secret_manager_secret" "policy" {
  for_each = local.audits

  project   = google_project_service.audit["secretmanager"].project
  secret_id = "${var.name}-audit-policy"

  replication {
    user_managed {
      replicas {
        location = var.region
      }
    }
  }
}

resource "google_secret_manager_secret_version" "policy" {
  for_each = local.audits

  secret      = google_secret_manager_secret.policy[each.key].id
  secret_data = each.value.policy

  # A run that starts during an apply finds a policy.
  lifecycle {
    create_before_destroy = true
  }
}

resource "google_cloud_run_v2_job" "audit" {
  for_each = local.audits
  # Cloud Run checks the account's access to the secrets when the job is made.
  depends_on = [google_secret_manager_secret_iam_member.audit, google_secret_manager_secret_version.policy]

  project             = local.project
  location            = var.region
  name                = "${var.name}-audit"
  deletion_protection = false # All that it has done is in Firestore.

  template {
    task_count = each.value.tasks

    template {
      service_account = google_service_account.audit["audit"].email
      # Cloud Run may move a task that is older than an hour, and so break its connections. The next run goes on
      # where this one stopped, which also makes a retry needless.
      timeout     = "3540s"
      max_retries = 0

      containers {
        # A job needs an image that exists. The build puts the real one in its place.
        image = "busybox:stable"
        args  = ["audit", "run", "--policy=/policy/audit.yaml", "--timeout=55m"]

        resources {
          limits = { cpu = each.value.cpu, memory = each.value.memory }
        }

        dynamic "env" {
          for_each = merge(each.value.env, {
            GOOGLE_CLOUD_PROJECT      = var.project
            BACKFILLER_DATABASE       = var.database
            BACKFILLER_REQUESTS_TOPIC = google_pubsub_topic.this["requests"].name
            BACKFILLER_EVENTS_TOPIC   = google_pubsub_topic.this["events"].name
          })

          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = each.value.secrets

          content {
            name = env.key

            value_source {
              secret_key_ref {
                secret  = env.value
                version = "latest"
              }
            }
          }
        }

        volume_mounts {
          name       = "policy"
          mount_path = "/policy"
        }
      }

      volumes {
        name = "policy"

        secret {
          secret = google_secret_manager_secret.policy[each.key].secret_id

          items {
            version = "latest"
            path    = "audit.yaml"
          }
        }
      }

      dynamic "vpc_access" {
        for_each = each.value.network == null ? [] : [each.value.network]

        content {
          egress = "PRIVATE_RANGES_ONLY"

          network_interfaces {
            network    = vpc_access.value.name
            subnetwork = vpc_access.value.subnetwork
          }
        }
      }
    }
  }

  lifecycle {
    ignore_changes = [template[0].template[0].containers[0].image, client, client_version]
  }
}

resource "google_cloud_scheduler_job" "audit" {
  for_each = local.audits

  project     = local.project
  region      = var.region
  name        = "${var.name}-audit"
  description = "Starts Backfiller's audit, which does what is due"
  schedule    = each.value.schedule

  # The build resumes it once the job has its image.
  paused = true

  lifecycle {
    ignore_changes = [paused]
  }

  http_target {
    http_method = "POST"
    uri         = "https://run.googleapis.com/v2/projects/${var.project}/locations/${var.region}/jobs/${google_cloud_run_v2_job.audit[each.key].name}:run"

    # Google's own APIs take an OAuth token, and not an OIDC one.
    oauth_token {
      service_account_email = google_service_account.audit["launch"].email
    }
  }
}
