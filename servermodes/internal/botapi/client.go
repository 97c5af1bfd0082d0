// Package botapi is a Telegram Bot API client that stays within Telegram's
// limits and tries again when it is throttled or cut off.
package botapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"
)

// DefaultURL is Telegram's own Bot API server.
const DefaultURL = "https://api.telegram.org"

const (
	pollTimeout = 50 * time.Second
	// pollLimit notices a poll whose connection died silently, as after sleep.
	pollLimit     = pollTimeout + 15*time.Second
	transferLimit = 10 * time.Minute
	maxAttempts   = 10
	maxBackOff    = 30 * time.Second
)

// Client talks for one bot.
type Client struct {
	api    *bot.Bot
	log    *slog.Logger
	handle func(*models.Update)
}

// CheckToken refuses what cannot be a bot's token, without showing it.
func CheckToken(token string) error {
	if !regexp.MustCompile(`^[0-9]+:[\w-]+$`).MatchString(token) {
		return errors.New("a bot token is needed, like 123456:ABC-DEF; get one from @BotFather and set CLAUDEBOX_TELEGRAM_MODE_TOKEN to it")
	}
	return nil
}

// New makes no request. An empty serverURL means DefaultURL.
func New(token, serverURL string, log *slog.Logger) (*Client, error) {
	if err := CheckToken(token); err != nil {
		return nil, err
	}
	c := &Client{log: log}
	var err error
	c.api, err = bot.New(token,
		bot.WithSkipGetMe(), bot.WithNotAsyncHandlers(),
		bot.WithServerURL(strings.TrimRight(cmp.Or(serverURL, DefaultURL), "/")),
		bot.WithHTTPClient(pollTimeout, timedClient{}),
		bot.WithAllowedUpdates(bot.AllowedUpdates{"message", "callback_query"}),
		bot.WithDefaultHandler(func(_ context.Context, _ *bot.Bot, update *models.Update) { c.handle(update) }),
		bot.WithErrorsHandler(func(err error) { log.Warn("cannot get Telegram's updates", "error", c.redact(err)) }),
	)
	return c, err
}

// timedClient gives files longer than other calls.
type timedClient struct{}

func (timedClient) Do(request *http.Request) (*http.Response, error) {
	client := http.Client{Timeout: pollLimit}
	if request.ContentLength > 1<<20 || request.Method == http.MethodGet {
		client.Timeout = transferLimit
	}
	return client.Do(request)
}

func (c *Client) redact(err error) error {
	if err != nil && strings.Contains(err.Error(), c.api.Token()) {
		return errors.New(strings.ReplaceAll(err.Error(), c.api.Token(), "***"))
	}
	return err
}

// isRefusal reports whether the same call would fail again.
func isRefusal(err error) bool {
	refusals := []error{bot.ErrorBadRequest, bot.ErrorForbidden, bot.ErrorUnauthorized, bot.ErrorNotFound}
	return bot.IsMigrateError(err) || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

func (c *Client) retry(ctx context.Context, call func() error) error {
	backOff := 250 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := call()
		if err == nil || isRefusal(err) || ctx.Err() != nil || attempt == maxAttempts {
			return c.redact(err)
		}
		wait := backOff
		if throttled, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
			wait = max(wait, time.Duration(throttled.RetryAfter)*time.Second)
		}
		c.log.Warn("a call to Telegram failed", "error", c.redact(err), "retry_in", wait)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		backOff = min(2*backOff, maxBackOff)
	}
}

// Connect waits until Telegram answers, drops the messages that came while the
// bot was away, and returns the bot's user.
func (c *Client) Connect(ctx context.Context) (me *models.User, err error) {
	for {
		err = c.retry(ctx, func() (err error) {
			if me, err = c.api.GetMe(ctx); err == nil {
				_, err = c.api.DeleteWebhook(ctx, &bot.DeleteWebhookParams{DropPendingUpdates: true})
			}
			return err
		})
		if isRefusal(err) {
			return nil, fmt.Errorf("the bot token was refused (%w); check it with @BotFather", err)
		}
		if err == nil || ctx.Err() != nil {
			return me, err
		}
	}
}

// Poll hands over each update, in order, until ctx ends.
func (c *Client) Poll(ctx context.Context, handle func(*models.Update)) {
	c.handle = handle
	c.api.Start(ctx)
}
