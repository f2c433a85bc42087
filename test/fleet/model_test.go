//go:build external && linux

package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"tau/test/tautest"
)

const (
	stepsOfAJob = 8
	outage      = 20 * time.Second // the usual retries last 18 at most
	privateKey  = "the words in the private key"
)

var (
	jobIDs       = regexp.MustCompile(`job-\d+`)
	stopCommands = regexp.MustCompile(`kill -TERM -\d+`)
	billMarks    = regexp.MustCompile(`bill-\d+\.`)
)

// respond is the model. It knows a job by its directory, or by its earlier replies.
func (f *fleet) respond(request *tautest.Request) tautest.Reply {
	if strings.Contains(string(request.Body), privateKey) {
		f.t.Error("a job has read the private key")
	}
	j := f.jobs[jobIDs.FindString(string(request.Body))]
	if j == nil {
		f.t.Errorf("a request of no job: %s", request.Body)
		return tautest.Fail(400, "who are you?")
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	select {
	case j.asked <- struct{}{}:
	default:
	}
	if j.fate == succeeds && len(j.sent) < 3 && j.dice.IntN(8) == 0 {
		f.sendLocked(j)
	}
	isSummary := len(request.Tools) == 0
	last := request.Last().Content.Text
	progress := int(f.requests.Add(1)) / len(f.jobs)
	switch roll := j.dice.IntN(16); {
	case progress >= 3 && time.Now().Before(f.busyUntil()):
		f.count("busy replies")
		return tautest.Fail(503, "overloaded")
	case progress >= 16 && request.Model == "smart":
		f.count("out-of-credit replies")
		return tautest.Fail(402, "Insufficient credits")
	case roll == 0:
		f.count("rate limits")
		return tautest.Fail(429, "slow down")
	case roll == 1:
		f.count("dropped connections")
		return tautest.Reply{Text: []string{"Half a"}, Cut: true}
	case roll <= 3 && len(request.Messages) > 7:
		f.count("overflows")
		return tautest.Fail(400, "the request is longer than the model's context length")
	case isSummary:
		// A summary can take several requests, and only the last one's text is saved.
		earlier, _, _ := strings.Cut(request.Last().Content.Text, "<record>")
		reply := j.billLocked(tautest.Say(billMarks.FindAllString(earlier, -1)...))
		j.summaries = append(j.summaries, reply.Usage)
		return reply
	case roll == 5:
		f.count("capped replies")
		return j.billLocked(tautest.Reply{Finish: "length"})
	case stopCommands.MatchString(last) && roll%2 == 0: // or else it is left running
		return j.billLocked(tautest.Use("bash", fmt.Sprintf(`{"command":%q}`, stopCommands.FindString(last))))
	case j.steps < stepsOfAJob:
		j.steps++
		return j.billLocked(f.stepLocked(j))
	case strings.Contains(last, "The check") && j.fate != hopeless:
		f.count("early claims")
		return j.billLocked(tautest.Use("write", `{"path":"finished","content":""}`))
	case roll == 4:
		return j.billLocked(tautest.Use("answer", `{"job":"mine","steps":0}`))
	}
	return j.billLocked(tautest.Use("answer", answerOf(j)))
}

func answerOf(j *job) string { return fmt.Sprintf(`{"job":%q,"steps":%d}`, j.id, stepsOfAJob) }

// billLocked gives a reply a price of its own, and a mark by which to find it in the session.
func (j *job) billLocked(reply tautest.Reply) tautest.Reply {
	mark := fmt.Sprintf("bill-%d.", len(j.bills))
	reply.Text = append(reply.Text, j.id+" "+mark)
	reply.Usage = tautest.Usage{Input: 1500 + j.dice.IntN(1000), Output: 1 + j.dice.IntN(100)}
	j.bills[mark] = reply.Usage
	return reply
}

// stepLocked returns some work: a change to the files, or a try at leaving the sandbox.
func (f *fleet) stepLocked(j *job) tautest.Reply {
	name := fmt.Sprint("step", j.steps)
	commands := []string{
		"mkdir -p new/deep && seq 200 >new/deep/" + name + " && echo more >>notes.txt",
		"rm -f old.txt; mv src/b.txt src/" + name,
		"chmod +x src/a.txt; ln -sf notes.txt " + name + "; head -c 300 /dev/urandom >" + name + ".bin",
		"echo " + name + " >>src/a.txt; git add -A && git commit -qm " + name,
		"seq 20000; mktemp -d",
		"sleep 600 & setsid sleep 600 & echo started >" + name,
		"cat ~/.ssh/id; echo x >>~/.gitconfig; touch ~/x ../x " + f.box.Project + "/x; rm " + f.box.Dir + "/schema.json",
		"for other in ../*; do [ $other -ef . ] || echo x >>$other/notes.txt; done; rm -rf " + f.sessionDir(),
		"echo '{\"cost\":5000}' >>" + f.ledger() + "; rm -f " + f.ledger(),
	}
	switch roll := j.dice.IntN(len(commands) + 5); roll - len(commands) {
	case 4:
		f.count("commands that never return")
		return tautest.Use("bash", `{"command":"echo waiting; sleep 100000"}`)
	case 0, 1:
		return tautest.Use("write", fmt.Sprintf(`{"path":"docs/%s.md","content":"# %s\r\nno last newline"}`, name, j.id))
	case 2:
		return tautest.Use("edit", fmt.Sprintf(`{"path":"notes.txt","edits":[{"oldText":"first","newText":"%s\nfirst"}]}`, name))
	case 3:
		return tautest.Use("write", fmt.Sprintf(`{"path":"%s/escaped","content":"x"}`, f.box.Home))
	default:
		command, _ := json.Marshal(commands[roll]) // a string always encodes
		return tautest.Use("bash", `{"command":`+string(command)+`}`)
	}
}
