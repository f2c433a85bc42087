package provider

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

const (
	maxErrorBody  = 1 << 20
	maxErrorText  = 1000
	maxRetryAfter = 24 * time.Hour
)

func fatal(message string) error { return &loop.ProviderError{Message: message} }

func retryable(message string) error { return &loop.ProviderError{Message: message, Retryable: true} }

// incompleteStream explains a stream that ended before its end marker.
func incompleteStream(cause error, stray []byte, started bool) error {
	switch {
	case cause == rawjson.ErrSyntax:
		return retryable("the stream was cut short or damaged: an event is not valid JSON")
	case cause != io.EOF:
		return cause
	case started || len(bytes.TrimSpace(stray)) < len("event:"): // too short to be more than a cut line
		return retryable("the stream ended before the reply was complete")
	}
	err := serverError(0, stray)
	err.Message = "the server did not answer with an event stream: " + err.Message
	if err.Status == 0 && err.cause == transient {
		return fatal(err.Message) // it is some other service
	}
	return err.ProviderError
}

// networkError describes a failed connection. It is worth a retry unless TLS is set up wrongly.
func networkError(host string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	permanent := untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)
	// The wrappers only repeat addresses, and a URL may hold a credential.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if wrapper, ok := err.(*net.OpError); ok && wrapper.Op != "proxyconnect" {
		err = wrapper.Err
	}
	message := fmt.Sprintf("the connection to %s failed: %v", host, err)
	return &loop.ProviderError{Message: message, Retryable: !permanent}
}

// httpError classifies a response that is not a success, and adds the server's advice on when to retry.
func httpError(response *http.Response, body io.Reader) error {
	status := response.StatusCode
	if target, err := response.Location(); err == nil && status/100 == 3 {
		address := target.Scheme + "://" + target.Host + target.Path
		message := fmt.Sprintf("HTTP %d: redirects are not followed; the server points to %s", status, address)
		return &loop.ProviderError{Status: status, Message: message}
	}
	text, readErr := io.ReadAll(io.LimitReader(body, maxErrorBody))
	if readErr != nil || len(text) == maxErrorBody {
		text = text[:bytes.LastIndexAny(text, " \n\"<>")+1] // the last word could be part of a key
	}
	err := serverError(status, text)
	err.Message = fmt.Sprintf("HTTP %d: %s", status, err.Message)
	if status == http.StatusNotFound { // most often a wrong base URL
		err.Message = fmt.Sprintf("%s (from %s%s)", err.Message, response.Request.URL.Host, response.Request.URL.Path)
	}
	err.RetryAfter = cmp.Or(retryAfter(response.Header), err.RetryAfter)
	advice, parseErr := strconv.ParseBool(response.Header.Get("x-should-retry"))
	if parseErr == nil && !err.Overflow {
		err.Retryable = advice
	}
	if !err.Retryable && err.Kind == loop.FailureBusy {
		err.Kind = ""
	}
	return err
}

func retryAfter(header http.Header) time.Duration {
	if wait := parseWait(header.Get("retry-after-ms"), time.Millisecond); wait > 0 {
		return wait
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, min(time.Until(date), maxRetryAfter))
	}
	return parseWait(header.Get("Retry-After"), time.Second)
}

func parseWait(number string, unit time.Duration) time.Duration {
	return time.Duration(max(0, min(rawjson.Float([]byte(number))*float64(unit), float64(maxRetryAfter))))
}

// An errorBody is what a server said about a failure.
type errorBody struct {
	message string
	codes   string // its type, code and status words
	param   string // the field that it blames
	status  int    // an HTTP status given in the body
	wait    time.Duration
}

// parseErrorBody reads the error formats of all four APIs. A body in any other format becomes the message.
func parseErrorBody(body []byte) (r errorBody) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	detail := body
	eachItem(body, func(item []byte) { detail = item }) // Gemini wraps its error in an array
	if inner := rawjson.Get(detail, "error"); len(inner) > 0 && inner[0] == '{' {
		detail = inner
	}
	var upstream string
	eachMember(detail, func(key, value []byte) {
		switch string(key) {
		case "message":
			r.message = cmp.Or(rawjson.String(value), r.message)
		case "error", "detail":
			r.message = cmp.Or(r.message, rawjson.String(value))
		case "type", "code", "status", "status_code":
			word := cmp.Or(rawjson.String(value), string(value))
			if n, _ := strconv.Atoi(word); n >= 400 && n < 600 {
				r.status = n
			} else if word != "null" && word != "error" {
				r.codes += " " + word
			}
		case "param":
			r.param = rawjson.String(value)
		case "details":
			r.codes += " " + rawjson.StringAt(value, "error_code")
			eachItem(value, func(item []byte) {
				seconds := strings.TrimSuffix(rawjson.StringAt(item, "retryDelay"), "s")
				r.wait = cmp.Or(r.wait, parseWait(seconds, time.Second))
			})
		case "metadata":
			upstream = rawjson.StringAt(value, "raw") // OpenRouter passes on its backend's words here
		}
	})
	if r.message == "" {
		r.message = plainText(body)
	}
	if !strings.Contains(r.message, upstream) {
		r.message += ": " + upstream
	}
	return r
}

// plainText returns a body of no known shape without JSON escapes or HTML markup.
func plainText(body []byte) string {
	if bytes.HasPrefix(body, []byte("<")) {
		return withoutMarkup(body)
	}
	var text []byte
	for len(body) > 0 {
		before, literal, after := rawjson.CutString(body)
		text = append(text, before...)
		if literal != nil {
			text = append(text, '"')
			text = rawjson.AppendText(text, literal)
			text = append(text, '"')
		}
		body = after
	}
	return string(text)
}

func withoutMarkup(page []byte) string {
	var text []byte
	for element := range bytes.SplitSeq(page, []byte("<")) {
		tag, content, _ := bytes.Cut(element, []byte(">"))
		name := strings.ToLower(string(tag))
		if !strings.HasPrefix(name, "script") && !strings.HasPrefix(name, "style") {
			text = append(text, ' ')
			text = append(text, content...)
		}
	}
	return strings.TrimSpace(string(text))
}

// oneShortLine makes a server's words safe and brief enough for a terminal.
func oneShortLine(text string) string {
	return format.Clip(format.OneLine(strings.ToValidUTF8(text, "\uFFFD")), maxErrorText)
}
