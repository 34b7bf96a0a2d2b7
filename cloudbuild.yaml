# Tests Backfiller, then deploys its functions. Apply the Terraform module in deploy/ first: it
# owns everything else, and prints the command that submits this build. See docs/deployment.md.

substitutions:
  # These four must equal the module's name, region, database and function_timeout.
  _NAME: backfiller
  _REGION: us-central1
  _DATABASE: (default)
  _TIMEOUT: "120"
  # A YAML file of the worker's settings.
  _SETTINGS: deploy/settings.yaml
  _MAX_INSTANCES: "10"

steps:
  - id: test
    name: golang:1.26
    # What the functions are made of. The whole suite needs database servers, and is for CI.
    args: [go, test, -short, ., ./events/..., ./handler/..., ./internal/app/..., ./internal/backfill/..., ./internal/message/..., ./internal/store/records/...]

  - id: deploy
    name: google/cloud-sdk:slim
    env:
      - PROJECT=$PROJECT_ID
      - NAME=$_NAME
      - REGION=$_REGION
      - DATABASE=$_DATABASE
      - TIMEOUT=$_TIMEOUT
      - SETTINGS=$_SETTINGS
      - MAX_INSTANCES=$_MAX_INSTANCES
    script: |
      #!/usr/bin/env bash
      set -euo pipefail

      account() { echo "$NAME-$1@$PROJECT.iam.gserviceaccount.com"; }

      deploy() {
        gcloud functions deploy "$@" --project="$PROJECT" --region="$REGION" --quiet \
          --gen2 --runtime=go126 --source=. --ignore-file=deploy/function.gcloudignore \
          --build-service-account="projects/$PROJECT/serviceAccounts/$(account build)" \
          --trigger-http --no-allow-unauthenticated --memory=512Mi --cpu=1 --concurrency=16
      }

      settings=$(mktemp)
      cat "$SETTINGS" - >"$settings" <<END

      GOOGLE_CLOUD_PROJECT: "$PROJECT"
      BACKFILLER_DATABASE: "$DATABASE"
      BACKFILLER_EVENTS_TOPIC: "$NAME-events"
      BACKFILLER_CONTROL_TOPIC: "$NAME-control"
      END

      # The control topic has its own copy of the worker, so that a flood of requests cannot take
      # the instances that a tick or a pause needs.
      for worker in "$NAME-control" "$NAME-requests"; do
        deploy "$worker" --entry-point=Backfill --service-account="$(account worker)" \
          --env-vars-file="$settings" --timeout="${TIMEOUT}s" --max-instances="$MAX_INSTANCES" \
          --ingress-settings=internal-only
        gcloud run services add-iam-policy-binding "$worker" --project="$PROJECT" --region="$REGION" \
          --member="serviceAccount:$(account push)" --role=roles/run.invoker --quiet
      done

      deploy "$NAME-status" --entry-point=Status --service-account="$(account status)" \
        --set-env-vars="GOOGLE_CLOUD_PROJECT=$PROJECT,BACKFILLER_DATABASE=$DATABASE" \
        --timeout=30s --max-instances=2

      # Terraform creates the job paused, because ticks that no function answers become dead letters.
      tick=("$NAME-tick" --project="$PROJECT" --location="$REGION")
      state=$(gcloud scheduler jobs describe "${tick[@]}" --format='value(state)')
      if [[ $state == PAUSED ]]; then
        gcloud scheduler jobs resume "${tick[@]}"
      fi

timeout: 3600s

options:
  # A build with its own service account must say where its logs go.
  logging: CLOUD_LOGGING_ONLY
