// Package browser drives a headless Chromium for tests of the dashboard. It can reach nothing but loopback, and
// whatever a page logs as an error or a warning fails the test.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/heporcloud/hepor/internal/testenv"
)

// ScreenshotsVariable names a folder into which Screenshot saves.
const ScreenshotsVariable = "HEPOR_SCREENSHOTS"

// timeout bounds only a failure.
const timeout = 90 * time.Second

// Tab is the one tab of a browser with a profile of its own.
type Tab struct {
	tb  testing.TB
	ctx context.Context

	mutex           sync.Mutex
	logged, excused []string
}

// Start runs a browser until the test ends. Like a user who has clicked past the warning, it takes any certificate.
func Start(tb testing.TB) *Tab {
	tb.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Program(tb, "chromium")), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, chromedp.Flag("lang", "en-US"), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	t := &Tab{tb: tb, ctx: ctx}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			t.hear(message)
		}
	})
	tb.Cleanup(func() {
		if tb.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText.slice(0, 3000)"))
			tb.Logf("the page says:\n%s", text)
		}
		stop()
		stopAllocator()
		listening.Wait()
		for _, line := range t.logged {
			tb.Errorf("the browser logged %s", line)
		}
	})
	t.Look(Light)
	return t
}

func run[T any](t *Tab, what string, action chromedp.Action[T]) T {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		t.tb.Fatalf("%s: %v", what, err)
	}
	return result
}

// Eval returns the value of an expression, or of the promise that it gives.
func Eval[T any](t *Tab, expression string) T {
	t.tb.Helper()
	return run(t, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Open loads an address afresh.
func (t *Tab) Open(url string) {
	t.tb.Helper()
	run(t, "open "+url, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(url)))
}

// Await waits until an expression is truthy.
func (t *Tab) Await(expression string) {
	t.tb.Helper()
	testenv.Eventually(t.tb, expression, func() bool { return Eval[bool](t, "Boolean("+expression+")") })
}

func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))",
		selector, text)
}

// See waits for a visible element that holds the text.
func (t *Tab) See(selector, text string) {
	t.tb.Helper()
	t.Await(find(selector, text))
}

// Has reports whether there is such an element now.
func (t *Tab) Has(selector, text string) bool {
	t.tb.Helper()
	return Eval[bool](t, "Boolean("+find(selector, text)+")")
}

// Click waits for such an element, and clicks it with the mouse.
func (t *Tab) Click(selector, text string) {
	t.tb.Helper()
	t.See(selector, text)
	// The page is live, so an element may move between its being measured and the click.
	testenv.Eventually(t.tb, "a click hits "+selector+" "+text, func() bool {
		at := Eval[[2]float64](t, `(e => {
			window.hit = false;
			addEventListener('click', (event) => {
				window.hit = e.contains(event.target);
				if (!hit) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true});
			e.scrollIntoView({block: 'center'});
			const box = e.getClientRects()[0];
			return [box.x + box.width / 2, box.y + box.height / 2];
		})(`+find(selector, text)+")")
		run(t, "click "+selector, chromedp.MouseClickXY(at[0], at[1]))
		return Eval[bool](t, "hit")
	})
}

// Type presses keys, which may be those of the package kb.
func (t *Tab) Type(keys string) {
	t.tb.Helper()
	run(t, "type", chromedp.KeyEvent(keys))
}

// Excuse lets the browser log lines with these words from now on.
func (t *Tab) Excuse(words string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.excused = append(t.excused, words)
}

func (t *Tab) hear(message chromedp.ConsoleMessage) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	grave := message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleWarning || message.IsException()
	if grave && !slices.ContainsFunc(t.excused, func(words string) bool { return strings.Contains(message.Text, words) }) {
		t.logged = append(t.logged, fmt.Sprintf("%v at %s:%d", message, message.URL, message.Line+1))
	}
}

// settled resolves once what is pending has been drawn.
const settled = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))"

func call[P, R any](t *Tab, command cdp.Command[P, R], parameters P) R {
	t.tb.Helper()
	return run(t, command.Method, func(ctx context.Context, _ *chromedp.Target) (R, error) {
		return chromedp.Call(ctx, command, parameters)
	})
}

// Cost returns the processor time that the page's main thread takes during work, and to draw its result.
func (t *Tab) Cost(work func()) time.Duration {
	t.tb.Helper()
	call(t, performance.Enable, performance.EnableParams{TimeDomain: performance.EnableTimeDomainThreadTicks})
	defer call(t, performance.Disable, cdp.Empty{})
	used := func() time.Duration {
		metrics := call(t, performance.GetMetrics, cdp.Empty{}).Metrics
		at := slices.IndexFunc(metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })
		return time.Duration(metrics[at].Value * float64(time.Second))
	}
	before := used()
	work()
	Eval[bool](t, settled)
	return used() - before
}

// Screen is a display and its user's theme.
type Screen struct {
	Name          string
	Width, Height int64
	scheme        string
}

// The screens.
var (
	Light = Screen{"light", 1280, 800, "light"}
	Dark  = Screen{"dark", 1280, 800, "dark"}
	Phone = Screen{"phone", 360, 740, "light"}
)

// Look changes the screen.
func (t *Tab) Look(screen Screen) {
	t.tb.Helper()
	run(t, "change the screen", chromedp.EmulateViewport(screen.Width, screen.Height))
	call(t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
	})
}

// Review requires that the page fits a phone, and saves it on every screen if ScreenshotsVariable is set.
func (t *Tab) Review(name string) {
	t.tb.Helper()
	folder, screens := os.Getenv(ScreenshotsVariable), []Screen{Phone}
	if folder != "" {
		screens = append(screens, Dark, Light)
	}
	defer t.Look(Light)
	for _, screen := range screens {
		t.Look(screen)
		if width := Eval[int64](t, "document.documentElement.scrollWidth"); width > screen.Width {
			t.tb.Errorf("the page %s is %d pixels wide on a screen of %d", name, width, screen.Width)
		}
		if folder == "" {
			continue
		}
		screen.Height = Eval[int64](t, "document.documentElement.scrollHeight")
		t.Look(screen)
		Eval[bool](t, settled+".then(() => Promise.allSettled(document.getAnimations()"+
			".filter(a => a instanceof CSSTransition).map(a => a.finished))).then(() => true)")
		image := run(t, "take a screenshot", chromedp.CaptureScreenshot())
		if err := os.WriteFile(filepath.Join(folder, name+"-"+screen.Name+".png"), image, 0o644); err != nil {
			t.tb.Fatal(err)
		}
	}
}
