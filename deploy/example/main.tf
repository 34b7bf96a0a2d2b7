# A deployment for one team. docs/deployment.md walks through it.

variable "project" {
  description = "The ID of the project that holds the streams."
  type        = string
}

variable "region" {
  description = "Where to run."
  type        = string
  default     = "us-central1"
}

variable "team" {
  description = "The IAM member who repairs tables, such as group:data@example.com."
  type        = string
}

variable "alert_email" {
  description = "Where alerts go."
  type        = string
}

variable "create_database" {
  description = "False uses the project's (default) Firestore database, if it has one already."
  type        = bool
  default     = true
}

variable "keep_events" {
  description = "True keeps every event in a BigQuery table."
  type        = bool
  default     = false
}

variable "verify_datasets" {
  description = "The BigQuery datasets that the streams write, if repairs are to be confirmed there."
  type        = set(string)
  default     = []
}

variable "audit" {
  description = "The module's option of that name, with the path of the policy in place of its text. See docs/audit.md."
  type = object({
    policy_file = string
    datasets    = set(string)
    secrets     = optional(map(string))
    schedule    = optional(string)
    tasks       = optional(number)
    cpu         = optional(string)
    memory      = optional(string)
    env         = optional(map(string))
    network     = optional(object({ name = string, subnetwork = string }))
  })
  default = null
}

provider "google" {
  project = var.project
}

resource "google_project_service" "monitoring" {
  service            = "monitoring.googleapis.com"
  disable_on_destroy = false
}

resource "google_monitoring_notification_channel" "email" {
  project      = google_project_service.monitoring.project
  display_name = "Backfiller alerts"
  type         = "email"
  labels       = { email_address = var.alert_email }
}

module "backfiller" {
  source = "../"

  project               = var.project
  region                = var.region
  create_database       = var.create_database
  event_archive         = var.keep_events ? {} : null
  verify_datasets       = var.verify_datasets
  audit                 = var.audit == null ? null : merge(var.audit, { policy = file(var.audit.policy_file) })
  notification_channels = [google_monitoring_notification_channel.email.name]

  access = {
    requesters  = [var.team]
    controllers = [var.team]
    consumers   = [var.team]
    readers     = [var.team]
  }
}

output "deploy_command" {
  description = "Tests and deploys the functions."
  value       = module.backfiller.deploy_command
}

output "audit_command" {
  description = "Builds the audit's image, and starts its schedule."
  value       = module.backfiller.audit_command
}

output "status_url" {
  description = "Where the Status function answers."
  value       = module.backfiller.status_url
}
