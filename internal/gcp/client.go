// Package gcp adapts Google's Datastream and Pub/Sub clients to what the engine needs. Every call
// ends in bounded time, and Datastream's errors are classified here, once.
package gcp

import (
	"context"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

// ClientOptions returns the options that point a client at an emulator: plaintext, with no
// credentials and no look-up of any. Without a host it returns nil, which means Google's service.
func ClientOptions(emulatorHost string) []option.ClientOption {
	if emulatorHost == "" {
		return nil
	}
	return []option.ClientOption{
		option.WithEndpoint(emulatorHost),
		option.WithoutAuthentication(),
		option.WithTelemetryDisabled(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())),
		option.WithGRPCDialOption(grpc.WithDisableServiceConfig()),
		option.WithGRPCDialOption(grpc.WithNoProxy()),
	}
}

// FirestoreOptions is ClientOptions for Firestore, whose emulator applies security rules, slowly, to
// any caller that does not claim to be the owner.
func FirestoreOptions(emulatorHost string) []option.ClientOption {
	if emulatorHost == "" {
		return nil
	}
	return append(ClientOptions(emulatorHost), option.WithGRPCDialOption(grpc.WithPerRPCCredentials(emulatorOwner{})))
}

type emulatorOwner struct{}

func (emulatorOwner) RequireTransportSecurity() bool { return false }

func (emulatorOwner) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer owner"}, nil
}

// reconnecting shortens gRPC's back-off. By default it grows to two minutes, during which calls
// fail although the outage is over.
func reconnecting(opts []option.ClientOption) []option.ClientOption {
	params := grpc.ConnectParams{
		Backoff: backoff.Config{
			BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second,
		},
		MinConnectTimeout: 10 * time.Second,
	}
	return append([]option.ClientOption{option.WithGRPCDialOption(grpc.WithConnectParams(params))}, opts...)
}
