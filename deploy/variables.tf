variable "project" {
  description = "The ID of the project to deploy to."
  type        = string
}

variable "region" {
  description = "The region of the functions and the scheduler."
  type        = string
  default     = "us-central1"
}

variable "name" {
  description = "The prefix of every resource's name. Two deployments in one project also need two databases."
  type        = string
  default     = "backfiller"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,18}[a-z0-9]$", var.name))
    error_message = "Use 2 to 20 lower-case letters, digits and hyphens, starting with a letter and not ending with a hyphen."
  }
}

variable "database" {
  description = "The ID of the Firestore database."
  type        = string
  default     = "(default)"

  validation {
    condition     = can(regex("^(\\(default\\)|[a-z][a-z0-9-]{2,61}[a-z0-9])$", var.database))
    error_message = "Use (default), or 4 to 63 lower-case letters, digits and hyphens."
  }
}

variable "create_database" {
  description = "False uses a database that exists. It must be of the Standard edition, in Native mode."
  type        = bool
  default     = true
}

variable "database_location" {
  description = "Where to create the database. The default is the region."
  type        = string
  default     = null
}

variable "function_timeout" {
  description = "The worker's timeout in seconds. Keep it at least 70 above BACKFILLER_WATCH."
  type        = number
  default     = 120

  validation {
    condition     = var.function_timeout >= 70 && var.function_timeout <= 570 && floor(var.function_timeout) == var.function_timeout
    error_message = "Use a whole number from 70 to 570: the ack deadline is 30 seconds longer, and Pub/Sub allows 600."
  }
}

variable "stream_projects" {
  description = "The IDs of the projects whose streams the worker may backfill. The default is its own."
  type        = set(string)
  default     = null
}

variable "check_sources" {
  description = "Lets the worker read connection profiles, so that a pause of a misspelt source is rejected and not stored with a warning."
  type        = bool
  default     = false
}

variable "access" {
  description = "IAM members who may request repairs, pause and resume, consume events, and read the database, which holds the values in filters."
  type = object({
    requesters  = optional(set(string), [])
    controllers = optional(set(string), [])
    consumers   = optional(set(string), [])
    readers     = optional(set(string), [])
  })
  default = {}

  validation {
    condition     = alltrue([for member in flatten(values(var.access)) : can(regex("^(user|group|serviceAccount|domain|principal|principalSet):.", member))])
    error_message = "Name each member with its type, such as group:data@example.com. allUsers and allAuthenticatedUsers are refused."
  }
}

variable "event_archive" {
  description = "Keeps every event in a new BigQuery dataset. {} takes the defaults: the deployment's name and region, and no expiry."
  type = object({
    dataset  = optional(string)
    location = optional(string)
    days     = optional(number)
  })
  default = null

  validation {
    condition     = can(regex("^\\w+$", try(coalesce(var.event_archive.dataset), "default")))
    error_message = "A dataset's ID has only letters, digits and underscores."
  }

  validation {
    condition     = can(regex("^[1-9]\\d*$", try(coalesce(var.event_archive.days), 1)))
    error_message = "days must be a positive whole number. Leave it out to keep events for ever."
  }
}

variable "verify_datasets" {
  description = "The BigQuery datasets that the worker may read to confirm repairs: dataset, or project.dataset for one in another project."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for name in var.verify_datasets : can(regex("^(([a-z0-9.-]+:)?[a-z0-9-]+[.:])?\\w+$", name))])
    error_message = "Write each as dataset or project.dataset, without a table. A dataset's ID has only letters, digits and underscores."
  }
}

variable "notification_channels" {
  description = "The full names of the Cloud Monitoring channels that alerts go to. Without one, alerts show only in the console."
  type        = list(string)
  default     = []
}

variable "operations_url" {
  description = "Where docs/operations.md can be read. Each alert links to its section."
  type        = string
  default     = "https://github.com/backfiller/backfiller/blob/main/docs/operations.md"
}

variable "audit" {
  description = "Compares the streams' tables with their copies, as a Cloud Run job. docs/audit.md has each field."
  type = object({
    policy   = string
    datasets = set(string)
    secrets  = optional(map(string), {})
    schedule = optional(string, "*/15 * * * *")
    tasks    = optional(number, 1)
    cpu      = optional(string, "1")
    memory   = optional(string, "2Gi")
    network  = optional(object({ name = string, subnetwork = string }))
    env      = optional(map(string), {})
  })
  default = null

  validation {
    condition     = var.audit == null || can(yamldecode(var.audit.policy).streams[0].stream)
    error_message = "policy is the text of the policy, as in file(\"audit.yaml\"). Check it with backfiller audit plan."
  }

  validation {
    condition = try(alltrue([
      for stream in yamldecode(var.audit.policy).streams : can(var.audit.secrets[stream.sourceUrlEnv]) if can(stream.sourceUrlEnv)
    ]), true)
    error_message = "Each sourceUrlEnv of the policy needs an entry in secrets."
  }

  validation {
    condition     = alltrue([for secret in try(var.audit.secrets, {}) : can(regex("^(projects/[^/]+/secrets/)?[\\w-]+$", secret))])
    error_message = "secrets takes the ID or the full name of a secret in Secret Manager, and never a URL."
  }

  validation {
    condition     = alltrue([for name in try(var.audit.datasets, []) : can(regex("^(([a-z0-9.-]+:)?[a-z0-9-]+[.:])?\\w+$", name))])
    error_message = "Write each of datasets as dataset or project.dataset, without a table."
  }
}
