package httpapi_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"rollrank/internal/httpapi"
	"rollrank/internal/test/testenv"
)

type browser struct {
	t   *testing.T
	tab context.Context
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")), chromedp.StartTimeout(testenv.Patience),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	limited, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	t.Cleanup(cancel)
	allocator, cancel := chromedp.NewExecAllocator(limited, options...)
	t.Cleanup(cancel)
	tab, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	return browser{t: t, tab: tab}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testenv.Must(b.t, chromedp.Do(b.tab, steps...))
}

func (b browser) await(expression, want string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		got, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("%s is %q, want %q in it", expression, got, want)
		}
		return err
	})
}

// sees waits until an element shows some text, with each run of white space as one space.
func (b browser) sees(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(' ').replace(/\s+/g, ' ')`, selector), want)
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) enter(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text+"\r"))
}

func TestPageInABrowser(t *testing.T) {
	server, redis := serveGifts(t, httpapi.Options{Token: "s3cret"})
	b := newBrowser(t)
	b.do(chromedp.EmulateViewport(1100, 900), chromedp.Navigate(server.URL))

	t.Log("it asks for the token")
	b.enter("#token", "wrong")
	b.sees("#sign-in", "That token was refused")
	b.enter("#token", "s3cret")

	t.Log("scores keep every digit, and a member named like markup stays text")
	b.sees("#rows", "1 whale 90,071,992,547,409.90 2 "+markupMember+" 20.00 3 a/b ?#%+主播 15.30 4 007 15.30")
	b.click("#rows tr:nth-child(2) button")
	b.sees("#standing", "Rank #2 Percentile 91.66 Gap to next 90,071,992,547,389.90 1 whale")
	b.await("`${document.images.length} images in ${document.title}`", "0 images in streamers")
	b.sees("#incomplete", "before 2023-12-20 12:00")
	b.sees("#period", "Until 2023-12-26 00:00 Zone Asia/Shanghai Time left 12:00:00")

	t.Log("it fits a phone")
	b.do(chromedp.EmulateViewport(360, 700))
	b.await("[...document.querySelectorAll('html, .card')].every(e => e.scrollWidth <= e.clientWidth)", "true")
	b.do(chromedp.EmulateViewport(1100, 900))

	t.Log("ranking, paging, periods and looking up")
	b.click("#competition")
	b.sees("#rows", "3 007 15.30")
	b.click("#next-page")
	b.sees("#showing", "11–12 of 12")
	b.click("#earlier")
	b.sees("#state, #rows", "Ended 1 007 15.30")
	b.sees("#member-problem", "is not on board")
	b.click("#now")
	b.sees("#state, #showing", "Live 1–10 of 12")
	b.do(chromedp.SetValue(chromedp.CSS("#member"), "a/b ?#%+主播"))
	b.click("#lookup .primary")
	b.sees("#member-rank", "#3")

	t.Log("it follows the board by itself")
	testenv.Must(t, redis.Client.ZIncrBy(t.Context(), streamersKey, 1000, "007").Err())
	b.sees("#rows", "2 007 25.30")

	t.Log("scopes, which outlast a reload like the token")
	b.click("#boards button:nth-child(2)")
	b.sees("#rows", "1 ann 5")
	b.enter("#scope", "room 2")
	b.sees("#rows", "1 bob 6")
	b.await("[...document.querySelector('#scopes').options].map(option => option.value)", "room 2")
	b.do(chromedp.Reload())
	b.sees("#title, #rows", "rooms 1 bob 6")

	t.Log("it says when Redis is away, and recovers")
	redis.Stop()
	b.sees("#state, #rows", "Offline 1 bob 6")
	redis.Start()
	b.sees("#state", "Live")

	t.Log("a link can carry the token, which leaves the address bar")
	b.await("sessionStorage.clear() ?? 'cleared'", "cleared")
	b.do(chromedp.Navigate(server.URL + "/?fresh#token=s3cret&board=streamers&at=2023-01-01"))
	b.sees("#problem", "no longer kept")
	b.await("location.href.includes('s3cret')", "false")
}
