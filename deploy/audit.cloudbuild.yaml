# Builds the audit's image, gives it to the job, and starts the job's schedule. The Terraform module's output
# audit_command submits it. See docs/audit.md.

substitutions:
  _NAME: backfiller
  _REGION: us-central1
  # Where the image goes, without a tag.
  _IMAGE: ""
  # Each result names the version that made it. Without one, that is the build's ID.
  _VERSION: ""

steps:
  - id: test
    name: golang:1.26
    args: [go, test, -short, ./internal/audit/..., ./internal/compare, ./internal/compare/sketch, ./internal/schema]

  - id: image
    name: docker:cli
    env:
      - IMAGE=$_IMAGE:$BUILD_ID
      - VERSION=$_VERSION
      - BUILD=$BUILD_ID
    script: |
      #!/bin/sh
      set -eu
      docker build --file=deploy/Dockerfile --build-arg="VERSION=${VERSION:-$BUILD}" --tag="$IMAGE" .
      docker push "$IMAGE"

  - id: deploy
    name: google/cloud-sdk:slim
    env:
      - PROJECT=$PROJECT_ID
      - NAME=$_NAME
      - REGION=$_REGION
      - IMAGE=$_IMAGE:$BUILD_ID
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      gcloud run jobs update "$NAME-audit" --project="$PROJECT" --region="$REGION" --image="$IMAGE" --quiet
      state=$(gcloud scheduler jobs describe "$NAME-audit" --project="$PROJECT" --location="$REGION" --format='value(state)')
      if [[ $state == PAUSED ]]; then
        gcloud scheduler jobs resume "$NAME-audit" --project="$PROJECT" --location="$REGION"
      fi

timeout: 3600s

options:
  # A build with its own service account must say where its logs go.
  logging: CLOUD_LOGGING_ONLY
