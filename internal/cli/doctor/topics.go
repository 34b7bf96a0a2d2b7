package doctor

import (
	"context"
	"net/url"
	"path"
	"slices"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
)

const (
	maxSubscriptions = 50
	pubSubRole       = "roles/pubsub.viewer"
	controlPath      = "/control"
)

func (d Deployment) topics(ctx context.Context) []Finding {
	if d.Topics == nil {
		return noEmulator("Pub/Sub", "PUBSUB_EMULATOR_HOST")
	}
	if d.Emulated {
		return d.emulatedTopics(ctx)
	}
	requests, deadRequests := d.workerTopic(ctx, d.RequestTopic, false)
	control, deadControl := d.workerTopic(ctx, d.ControlTopic, true)
	found := slices.Concat(requests, control, d.keptTopic(ctx, d.EventsTopic, "events", Warning))
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(deadRequests, deadControl)))) {
		found = append(found, d.keptTopic(ctx, topic, "dead letters", Problem)...)
	}
	return found
}

// emulatedTopics asks for no subscription, since the local stack delivers without any.
func (d Deployment) emulatedTopics(ctx context.Context) []Finding {
	found := slices.Concat(d.findTopic(ctx, d.RequestTopic), d.findTopic(ctx, d.ControlTopic),
		d.findTopic(ctx, d.EventsTopic))
	return orOK(found, "The three topics exist. Their subscriptions are checked only on Google Cloud.")
}

// findTopic returns nil if the topic exists.
func (d Deployment) findTopic(ctx context.Context, topic string) []Finding {
	if _, err := d.Topics.GetTopic(ctx, &pb.GetTopicRequest{Topic: topic}); err != nil {
		return []Finding{failed("the topic "+topic, pubSubRole, err)}
	}
	return nil
}

// subscriptions returns those of a topic's subscriptions that it can read, and findings for the rest.
func (d Deployment) subscriptions(ctx context.Context, topic string) (subs []*pb.Subscription, unread []Finding) {
	unread = d.findTopic(ctx, topic)
	if unread != nil {
		return nil, unread
	}
	names, more, err := take(d.Topics.ListTopicSubscriptions(ctx, &pb.ListTopicSubscriptionsRequest{Topic: topic}).All(),
		maxSubscriptions)
	if err != nil {
		unread = append(unread, failed("the subscriptions of "+topic, pubSubRole, err))
	} else if more {
		unread = append(unread,
			Unchecked.say("%s has more than %d subscriptions.", topic, maxSubscriptions).fix("Look at the rest in the console."))
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		sub, err := d.Subscriptions.GetSubscription(ctx, &pb.GetSubscriptionRequest{Subscription: name})
		if err != nil {
			unread = append(unread, failed("the subscription "+name, pubSubRole, err))
		} else if !sub.GetDetached() {
			subs = append(subs, sub)
		}
	}
	return subs, unread
}

// workerTopic checks a topic that feeds the worker, and returns its dead-letter topics.
func (d Deployment) workerTopic(
	ctx context.Context, topic string, control bool,
) (found []Finding, deadLetters []string) {
	subs, found := d.subscriptions(ctx, topic)
	subs = slices.DeleteFunc(subs, func(s *pb.Subscription) bool { return s.GetPushConfig().GetPushEndpoint() == "" })
	if len(subs) == 0 && len(found) == 0 {
		return []Finding{Problem.say("%s has no push subscription, so its messages never reach the worker.",
			path.Base(topic)).fix(applyModule)}, nil
	}
	for _, s := range subs {
		found = append(found, orOK(d.pushFlaws(s, control),
			"%s pushes to %s, never expires, and has back-off and dead-lettering.", path.Base(s.GetName()),
			endpoint(s).Host+endpoint(s).Path)...)
		if dead := s.GetDeadLetterPolicy().GetDeadLetterTopic(); dead != "" {
			deadLetters = append(deadLetters, dead)
		}
	}
	return found, deadLetters
}

func (d Deployment) pushFlaws(s *pb.Subscription, control bool) (found []Finding) {
	push, toControl := s.GetPushConfig(), endpoint(s).Path == controlPath
	for _, rule := range []struct {
		broken bool
		level  Level
		flaw   string
	}{
		{control && !toControl, Problem, "does not push to " + controlPath + ", so pauses are refused"},
		{!control && toControl, Problem,
			"pushes to " + controlPath + ", so whoever may request a repair may also lift a pause"},
		{push.GetOidcToken() == nil, Problem, "pushes without a token, so the function either refuses it or is public"},
		{push.GetNoWrapper() != nil, Problem, "pushes unwrapped bodies, which the worker refuses"},
		{time.Duration(s.GetAckDeadlineSeconds())*time.Second <= d.FunctionTimeout, Problem,
			"has an ack deadline that is not above the function's timeout of " + d.FunctionTimeout.String() +
				", so deliveries can be cut short"},
		{expires(s), Warning, "is deleted when it has been idle"},
		{s.GetDeadLetterPolicy() == nil, Warning, "has no dead-letter topic, so a long outage loses messages unnoticed"},
		{s.GetRetryPolicy() == nil, Warning, "has no back-off, so a short outage uses up a message's attempts"},
		{s.GetFilter() != "", Warning, "has a filter, so some messages never reach the worker"},
	} {
		if rule.broken {
			found = append(found, rule.level.say("The subscription %s %s.", path.Base(s.GetName()), rule.flaw).fix(applyModule))
		}
	}
	return found
}

// keptTopic checks that what is published to a topic is kept. Loss is at the given level.
func (d Deployment) keptTopic(ctx context.Context, topic, content string, loss Level) []Finding {
	subs, found := d.subscriptions(ctx, topic)
	switch name := path.Base(topic); {
	case slices.ContainsFunc(subs, func(s *pb.Subscription) bool { return !expires(s) }):
		return []Finding{OK.say("%s has a subscription that keeps its %s.", name, content)}
	case len(found) > 0:
		return found
	case len(subs) > 0:
		return []Finding{Warning.say("Every subscription of %s is deleted when it has been idle.", name).fix(applyModule)}
	default:
		return []Finding{loss.say("%s has no subscription, so %s are dropped.", name, content).fix(applyModule)}
	}
}

// expires knows that no policy means 31 days, and that a policy without a time means never.
func expires(s *pb.Subscription) bool {
	return s.GetExpirationPolicy() == nil || s.GetExpirationPolicy().GetTtl().AsDuration() > 0
}

// endpoint is never printed whole, because its query may hold a secret.
func endpoint(s *pb.Subscription) url.URL {
	if u, err := url.Parse(s.GetPushConfig().GetPushEndpoint()); err == nil {
		return *u
	}
	return url.URL{}
}
