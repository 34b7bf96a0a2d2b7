package page_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/datastream/apiv1/datastreampb"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

var screenshots = flag.String("screenshots", "", "`folder` to save pictures of the page in")

// browser is a tab of Chromium.
type browser struct {
	*testing.T
	ctx context.Context
}

// newBrowser starts a Chromium that can reach only loopback. chromedp turns its sandbox off only as root.
func newBrowser(t *testing.T) browser {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b, chromedp.Do(b.ctx, steps...))
}

// follow clicks something, and waits for the page that it leads to.
func (b browser) follow(selector string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector)))
	must(b, err)
}

func (b browser) eval(script string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("String((() => { %s })())", script)))
	must(b, err)
	return value
}

func (b browser) want(expression, want string) {
	b.Helper()
	if got := b.eval("return " + expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) wantText(selector string, phrases ...string) {
	b.Helper()
	text := b.eval(fmt.Sprintf("return document.querySelector(%q).innerText", selector))
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.Errorf("%s lacks %q: %s", selector, phrase, text)
		}
	}
}

func (b browser) awaitText(selector, phrase string) {
	b.Helper()
	condition := fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, phrase)
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](condition, chromedp.WithPollingMutation()))
	must(b, err)
}

// await goes on across a change of page. It does not use chromedp's poll, which can lose track of a page after Back.
func (b browser) await(condition string) {
	b.Helper()
	for poll := time.Tick(50 * time.Millisecond); ; <-poll {
		ctx, cancel := context.WithTimeout(b.ctx, 5*time.Second)
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool](condition))
		cancel()
		if holds {
			return
		}
		if b.ctx.Err() != nil {
			b.Fatalf("%s never held: %v", condition, err)
		}
	}
}

// inspect checks the page as it looks on each screen, and may save the pictures.
func (b browser) inspect(name string) {
	b.Helper()
	b.want(`document.querySelector("#auto").hidden`, "false") // The policy let the script run.
	b.want(`getComputedStyle(document.body).margin`, "0px")   // And it let the style apply.
	b.want(`performance.getEntriesByType("resource").filter((r) => r.name != location.href).length`, "0")
	b.want(`[...document.querySelectorAll("input:not([type=hidden]), `+
		`select")].filter((e) => !e.labels.length && !e.ariaLabel).length`, "0")
	for _, screen := range []struct {
		scheme string
		width  int64
	}{{"dark", 360}, {"light", 360}, {"dark", 1280}, {"light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		must(b, err)
		b.do(chromedp.EmulateViewport(screen.width, 800))
		b.want("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
		b.want(faintText, "")
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b, err)
			must(b, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, screen.scheme, screen.width)),
				picture, 0o600))
		}
	}
}

// faintText lists the texts whose contrast is below the 4.5 that WCAG asks for.
const faintText = `[...document.body.querySelectorAll(":not(script, option)")].filter((e) => {
	if (![...e.childNodes].some((n) => n.nodeType == Node.TEXT_NODE && n.data.trim())) return false;
	const ground = (e) => { const c = getComputedStyle(e).backgroundColor;
		return c.startsWith("rgb(") ? c : ground(e.parentElement) };
	const luminance = (colour) => colour.match(/\d+/g).map((v) => v / 255)
		.map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const ratio = luminance(getComputedStyle(e).color) / luminance(ground(e));
	return !(Math.max(ratio, 1 / ratio) >= 4.5);
}).map((e) => e.textContent)`

// serve serves a handler under a path, as Cloud Functions does, and returns its address without a last slash.
func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(http.StripPrefix("/backfiller-status", h))
	t.Cleanup(server.Close)
	return server.URL + "/backfiller-status"
}

func TestBrowserShowsEachViewOnEachScreen(t *testing.T) {
	b := newBrowser(t)
	b.do(chromedp.Navigate(serve(t, statusOf(memstore.New()))))
	b.wantText("main", "No job is running.", "Nothing is waiting.")
	b.inspect("empty")
	b.follow("nav a[href*=tables]")
	b.inspect("empty-tables")

	b.do(chromedp.Navigate(serve(t, statusOf(busyStore(t)))))
	b.inspect("overview")
	b.follow("#audit header a")
	b.want(`document.querySelectorAll(".standings li:first-child .strip i").length`, "42")
	b.inspect("tables")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=table]"), "ORDER "))
	b.follow(".search button")
	b.follow(".standings a")
	b.wantText("#latest", "14 wrong")
	b.inspect("table")
	b.follow("#results .name a")
	b.wantText("#details", "replication slot", "3.0 GiB")
	b.inspect("comparison")
	b.follow(".brand")
	b.follow("#completed a[href$=products]")
	b.wantText("#verification", "partial", "1,187")
	b.inspect("verified")
	b.follow(".brand")
	b.follow("#batches .name a[href$=outage-0303]")
	b.wantText("#batch", "37 of 40 ended")
	b.inspect("batch")
	b.follow("nav a[href*=history]")
	b.follow("a[rel=next]")
	b.wantText("#results", "Back to the first page", "check-03-00")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=label]"), "team=data"))
	b.follow(".search button")
	b.want(`document.querySelectorAll("#results li").length`, "1")
	b.follow("#results .name a")
	b.wantText("#timeline", "The job failed")
	b.inspect("request")
}

func TestBrowserRefreshKeepsTypingScrollAndFocus(t *testing.T) {
	b, s := newBrowser(t), busyStore(t)
	var down atomic.Bool
	h := statusOf(s)
	b.do(chromedp.Navigate(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
		} else {
			h.ServeHTTP(w, r)
		}
	})) + "/?view=history&batch=outage-0303"))
	arrivals := 0
	arrive := func(id string) {
		arrivals++
		build(t, s, func(b builder) {
			b.request(target("shop", "a"), -time.Duration(arrivals)*time.Second, events.Request{
				ID: id, State: events.StateQueued, Batch: "outage-0303",
			})
		})
		b.awaitText("#results", id)
	}
	b.eval(`document.body.dataset.refreshMs = 100; document.dispatchEvent(new Event("visibilitychange"))`)

	b.do(chromedp.SendKeys(chromedp.CSS("[name=table]"), "public.ord"))
	b.eval("scrollTo(0, 700)")
	const top = `document.querySelector("#results a[href$=archive_9]").getBoundingClientRect().top`
	unmoved := fmt.Sprintf("Math.abs(%s - %s) < 2", top, b.eval("return "+top))
	arrive("first-arrival")
	b.want("[document.activeElement.value, document.activeElement.selectionStart, "+unmoved+"]", "public.ord,10,true")

	b.eval(`document.querySelector("#results a[href$=payments]").focus({preventScroll: true})`)
	arrive("second-arrival")
	b.want("[document.activeElement.textContent, "+unmoved+"]", "outage-0303/public.payments,true")

	b.eval(`getSelection().selectAllChildren(document.querySelector("#results h2"))`)
	b.awaitText("#since", "held while text is selected")
	b.eval("getSelection().empty()")
	b.awaitText("#since", "no event since")

	down.Store(true)
	b.awaitText("#stale", "out of date")
	b.wantText("#results", "second-arrival")
	down.Store(false)
	arrive("third-arrival")
	b.want(`document.querySelector("#stale").textContent`, "")
}

func TestBrowserKeepsTheFormAndTheSwitchTrueAcrossPages(t *testing.T) {
	b, s := newBrowser(t), busyStore(t)
	build(t, s, func(b builder) {
		b.Pauses().All = append(b.Pauses().All, backfill.Pause{ID: "second"}, backfill.Pause{ID: "third"})
	})
	page := serve(t, statusOf(s))
	b.do(chromedp.Navigate(page + "/?view=history&table=orders"))
	b.do(chromedp.Click(chromedp.CSS("#auto input")), chromedp.SendKeys(chromedp.CSS("[name=table]"), "x"))
	b.follow(".search button")
	b.want(`document.querySelector("#auto input").checked`, "false")
	b.eval("history.back()")
	b.await(`location.search.endsWith("orders") && document.querySelector("[name=table]").value == "orders"`)

	b.do(chromedp.EmulateViewport(360, 640), chromedp.Navigate(page+"/?view=history&table=orders"))
	b.wantText(".fold", "Search: table orders")
	b.want(`document.querySelector("#results li").getBoundingClientRect().bottom < innerHeight`, "true")
	b.inspect("search")

	b.follow(".brand")
	b.want(`document.querySelector("#pauses").innerText`, "3 pauses in force")
}

// Two streams share a source, and a third has its own. One of the first two is not running.
func TestBrowserShowsWhichOfSeveralStreamsIsNotRunning(t *testing.T) {
	b, happened := newBrowser(t), make(chan events.Event, 100)
	stack, err := local.Start(t.Context(), local.Options{Dir: t.TempDir(), Log: noLog, OnEvent: func(e events.Event) {
		happened <- e
	}})
	must(t, err)
	defer func() { must(t, stack.Close()) }()
	stack.Datastream.Hold(true)
	for stream, profile := range map[string]string{"billing": "prod", "refunds": "prod", "stock": "depot"} {
		must(t, stack.Datastream.AddStream(emulator.Stream{
			ID: stream, Profile: profile, Tables: emulator.Tables("public.t"),
		}))
	}
	stack.Datastream.SetStreamState("billing", datastreampb.Stream_PAUSED)
	for _, stream := range []string{"billing", "refunds", "stock"} {
		data, err := json.Marshal(events.Message{
			ID: stream, Stream: stack.Datastream.StreamName(stream), Table: "public.t", Where: "id = 1",
		})
		must(t, err)
		_, err = stack.Publish(t.Context(), local.RequestsTopic, data)
		must(t, err)
		for e := range happened {
			if e.Request.ID == stream {
				break
			}
		}
	}
	b.do(chromedp.Navigate(stack.URL))
	b.wantText("#running", "public.t · refunds", "public.t · stock")
	b.wantText("#waiting", "The stream is not running: 1", "public.t · billing")
	b.inspect("streams")
	b.follow(".reasons a")
	b.want(`[...document.querySelectorAll("#results li")].map((row) => row.dataset.key)`, "billing")
}

func TestBrowserShowsHostileTextAsText(t *testing.T) {
	const attack = `"'><img src=x onerror=alert(1)></script>{{.}}&amp;`
	const hostile, shown = attack + "\u202egnp.exe\x1b[0m\nשלום", attack + `\u202egnp.exe\x1b[0m\nשלום`
	const path = "../a//b?view=history&c=%2F#d+ "
	b, happened := newBrowser(t), make(chan events.Event, 100)
	stack, err := local.Start(t.Context(), local.Options{Dir: t.TempDir(), Log: noLog, OnEvent: func(e events.Event) {
		happened <- e
	}})
	must(t, err)
	defer func() { must(t, stack.Close()) }()
	send := func(topic string, m events.Message, until events.Type) {
		m.RequestedBy, m.Note = hostile, hostile+strings.Repeat("W", 300)
		data, err := json.Marshal(m)
		must(t, err)
		_, err = stack.Publish(t.Context(), topic, data)
		must(t, err)
		for last := (events.Event{}); last.Type != until; {
			select {
			case last = <-happened:
			case <-b.ctx.Done():
				t.Fatalf("no %s followed %+v, %+v", until, last.Request, last.Control)
			}
		}
	}
	send(local.RequestsTopic, events.Message{
		ID: path + hostile, Stream: local.Stream, Table: local.SampleTable, Where: "status = '" + secret + "'",
		Batch: hostile, Labels: map[string]string{hostile: hostile},
	}, events.StateCompleted.Type())
	send(local.RequestsTopic, events.Message{ID: "whole-stream", Stream: local.Stream, Tables: []string{"public.*"},
		Where: "cents = 1"}, events.StateFailed.Type())
	send(local.ControlTopic, events.Message{Action: events.ActionPause, ID: hostile}, events.TypePaused)
	check := func(name, selector string, phrases ...string) {
		b.wantText(selector, phrases...)
		b.want(`document.querySelectorAll("img, script").length`, "1")
		b.want(`/[\u202e\x1b]|`+secret+`/.test(document.title + document.body.textContent)`, "false")
		b.inspect(name)
	}

	b.do(chromedp.Navigate(stack.URL))
	b.want(`document.querySelector("#ticks")`, "null")
	b.wantText("#batches", shown, "2 of 2 ended")
	check("hostile-overview", ".pause", "Paused: everything", shown)
	b.follow("#completed li:last-child a")
	b.wantText("h1", path+shown)
	check("hostile-request", "#details", shown+"="+shown, shown+"WWW")
	b.follow("#details a.tag")
	check("hostile-history", "#results", path+shown)
	b.do(chromedp.Navigate(stack.URL + "/?view=history&state=" + url.QueryEscape(hostile)))
	check("hostile-search", "#problem", "is not one of")

	b.do(chromedp.SendKeys(chromedp.CSS(".find [name=id]"), "whole-stream"))
	b.follow(".find button")
	b.wantText("#summary", "Some tables did not complete")
	check("message", "#batch", "1 completed", "1 rejected")
}
