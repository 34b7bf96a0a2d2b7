locals {
  # Go tests hold these files against the lines that the worker and the audit log.
  worker_metrics = jsondecode(file("${path.module}/metrics.json"))
  audit_metrics  = { for key, metric in jsondecode(file("${path.module}/audit-metrics.json")) : key => metric if var.audit != null }

  metrics = merge(
    { for key, metric in local.worker_metrics : key => merge(metric, { logs = local.worker_logs, resource = "cloud_run_revision" }) },
    { for key, metric in local.audit_metrics : key => merge(metric, { logs = local.audit_logs, resource = "cloud_run_job" }) },
  )

  worker_logs = "resource.type=\"cloud_run_revision\" AND resource.labels.service_name=(\"${var.name}-requests\" OR \"${var.name}-control\")"
  audit_logs  = "resource.type=\"cloud_run_job\" AND resource.labels.job_name=\"${var.name}-audit\""

  # PromQL selectors, left open for further labels.
  counter = { for key, metric in google_logging_metric.this : key => "logging_googleapis_com:user_${metric.name}{monitored_resource=\"${local.metrics[key].resource}\"" }
  backlog = "pubsub_googleapis_com:subscription_num_undelivered_messages{monitored_resource=\"pubsub_subscription\""

  # Each key is a heading of docs/operations.md.
  #
  # A log-based metric can be ten minutes late, so a window on one spans that and two more samples.
  # A shorter window could miss a failure, or take late ticks for none.
  alerts = {
    "No ticks" = {
      severity = "CRITICAL"
      summary  = "No tick has reached the worker for fifteen minutes, so waiting requests do not advance."
      # A series that does not exist counts as zero: the first tick may never have come.
      query = "(sum(increase(${local.counter.ticks}}[15m])) or vector(0)) == 0"
    }
    "Dead letters" = {
      severity = "ERROR"
      summary  = "Pub/Sub gave up delivering a message to the worker. It waits in the dead-letters subscription."
      query    = "max(max_over_time(${local.backlog},subscription_id=\"${google_pubsub_subscription.pull["dead-letters"].name}\"}[10m])) > 0"
    }
    "Failed requests" = {
      severity = "ERROR"
      summary  = "A request failed, so some of its rows were not read again. TABLES_INCOMPLETE is a message with tables: list its batch."
      # TABLES_INCOMPLETE may repeat the alert of a table's own failure, but is the only one if a table was rejected or expired.
      query = "sum by (reason) (increase(${local.counter.requests},state=\"failed\"}[15m])) > 0"
    }
    "Unconfirmed repairs" = {
      severity = "WARNING"
      summary  = "A request with verify completed, but BigQuery did not show that its rows arrived, or could not be asked."
      query    = "sum by (result, reason) (increase(${local.counter.unconfirmed}}[15m])) > 0"
    }
    "Unsent events" = {
      severity = "WARNING"
      summary  = "The worker keeps failing to publish events. They stay stored until it can."
      query    = "sum(increase(${local.counter.unsent}}[15m])) > 0"
      # Longer than the window, so that one failure alone does not fire it.
      duration = "1200s"
    }
    "Stalled job" = {
      severity = "WARNING"
      summary  = "A job has run for over an hour, and holds its table and one of its source's slots."
      # A stalled job is logged only every ten minutes.
      query = "sum by (stream, table) (increase(${local.counter.stalled}}[30m])) > 0"
    }
    "Unreadable record" = {
      severity = "ERROR"
      summary  = "The worker skipped a stored record that it cannot read."
      query    = "sum(increase(${local.counter.unreadable}}[30m])) > 0"
    }
  }

  # Each run logs how the tables stand, so these windows need a schedule of an hour at most.
  audit_alerts = var.audit == null ? {} : {
    "Wrong table" = {
      severity = "ERROR"
      summary  = "A table differs from its source, and the audit has not repaired it."
      query    = "sum by (stream, table) (increase(${local.counter.wrong}}[3h])) > 0"
    }
    "Overdue table" = {
      severity = "WARNING"
      summary  = "A table has no verdict as recent as its rule demands, or may have lost changes and cannot be compared."
      query    = "sum by (stream, table) (increase(${local.counter.overdue}}[3h])) > 0"
    }
    "Audit stopped" = {
      severity = "ERROR"
      summary  = "No run of the audit has done its work for three hours."
      query    = "(sum(increase(${local.counter.audits}}[3h])) or vector(0)) == 0"
    }
  }

  charts = concat(
    [
      for key, metric in local.metrics : {
        title = metric.description
        query = "sum by (${join(", ", keys(metric.labels))}) (increase(${local.counter[key]}}[5m]))"
      }
    ],
    [{
      title = "Messages waiting in Pub/Sub"
      query = "max by (subscription_id) (${local.backlog},subscription_id=~\"${var.name}-(${join("|", concat(keys(google_pubsub_topic.this), ["archive"]))})\"})"
    }],
  )
}

resource "google_logging_metric" "this" {
  for_each = local.metrics

  project          = local.project
  name             = "${local.identifier}_${each.key}"
  description      = each.value.description
  filter           = "${each.value.logs} AND ${each.value.filter}"
  label_extractors = each.value.labels

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = "INT64"

    dynamic "labels" {
      for_each = each.value.labels

      content {
        key = labels.key
      }
    }
  }
}

resource "google_monitoring_alert_policy" "this" {
  for_each = merge(local.alerts, local.audit_alerts)

  project               = local.project
  display_name          = "${var.name}: ${each.key}"
  severity              = each.value.severity
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = each.key

    condition_prometheus_query_language {
      query               = each.value.query
      duration            = lookup(each.value, "duration", "120s")
      evaluation_interval = "60s"
      # A new log-based metric takes minutes to become known to Cloud Monitoring.
      disable_metric_validation = true
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "${each.value.summary} [What to do](${var.operations_url}#${lower(replace(each.key, " ", "-"))})"
  }
}

resource "google_monitoring_dashboard" "this" {
  project = local.project

  dashboard_json = jsonencode({
    displayName = var.name
    gridLayout = {
      columns = "2"
      widgets = [
        for chart in local.charts : {
          title   = chart.title
          xyChart = { dataSets = [{ plotType = "LINE", targetAxis = "Y1", timeSeriesQuery = { prometheusQuery = chart.query } }] }
        }
      ]
    }
  })
}
