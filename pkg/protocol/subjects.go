package protocol

import (
	"fmt"
	"strconv"
	"strings"
)

// Any stands for every name in the functions that build subjects.
const Any = "*"

// WakeSubject tells job hosts to look at the run leases now. It is not stored.
const WakeSubject = "sandclock.wake"

// TrialSubject is where an attempt waits for a job host.
func TrialSubject(region, provider, run, attempt string) string {
	return subject("trial", region, provider, run, attempt)
}

// ClaimSubject holds an attempt's [Claim].
func ClaimSubject(run, attempt string) string { return subject("claim", run, attempt) }

// HostSubject holds a job host's [Announcement] for as long as it is renewed.
func HostSubject(host string) string { return subject("lease", "host", host) }

// RunSubject holds a run's [Progress] for as long as its coordinator renews it.
func RunSubject(run string) string { return subject("lease", "run", run) }

// CollectorSubject holds the one collector's [Holder].
func CollectorSubject() string { return subject("lease", "collector", "one") }

// TurnsSubject holds the fleet's [Turns].
func TurnsSubject() string { return subject("state", "turns", "all") }

// FinishedSubject holds the [RunEnd] of a run that the collector has stored.
func FinishedSubject(run string) string { return subject("state", "finished", run) }

// A RecordKind is the part of a record's subject that gives its type.
type RecordKind string

// The kinds of record.
const (
	KindPlan       RecordKind = "plan"
	KindHostReport RecordKind = "host"
	KindResult     RecordKind = "result"
	KindCleared    RecordKind = "cleared"
	KindJudgement  RecordKind = "judgement"
	KindUnitEnd    RecordKind = "unit"
	KindRunEnd     RecordKind = "end"
)

// A RecordKey is the place of one record. A run's plan and end have the ID "0".
type RecordKey struct {
	Run  string
	Kind RecordKind
	ID   string
}

// Subject returns the record's subject.
func (k RecordKey) Subject() string { return subject("record", k.Run, string(k.Kind), k.ID) }

// ParseRecordKey reverses Subject.
func ParseRecordKey(text string) (RecordKey, error) {
	parts := strings.Split(text, ".")
	if len(parts) == 5 && checkNames(parts...) == nil {
		if key := (RecordKey{Run: parts[2], Kind: RecordKind(parts[3]), ID: parts[4]}); key.Subject() == text {
			return key, nil
		}
	}
	return RecordKey{}, fmt.Errorf("%.200q is not the subject of a record", text)
}

// A Record is a message of a run's history.
type Record interface {
	Message
	Key() RecordKey
}

// Key returns the plan's place.
func (p *Plan) Key() RecordKey { return RecordKey{p.Run, KindPlan, "0"} }

// Key returns the report's place.
func (h *HostReport) Key() RecordKey { return RecordKey{h.Run, KindHostReport, h.Boot} }

// Key returns the result's place.
func (r *Result) Key() RecordKey { return RecordKey{r.Run, KindResult, r.Attempt} }

// Key returns the notice's place.
func (c *Cleared) Key() RecordKey { return RecordKey{c.Run, KindCleared, c.Attempt} }

// Key returns the judgement's place.
func (j *Judgement) Key() RecordKey { return RecordKey{j.Run, KindJudgement, strconv.Itoa(j.Unit)} }

// Key returns the end state's place.
func (u *UnitEnd) Key() RecordKey { return RecordKey{u.Run, KindUnitEnd, strconv.Itoa(u.Unit)} }

// Key returns the end's place.
func (e *RunEnd) Key() RecordKey { return RecordKey{e.Run, KindRunEnd, "0"} }

// DecodeRecord decodes the record stored at key, and checks that it belongs there.
func DecodeRecord(key RecordKey, data []byte) (Record, error) {
	var record Record
	switch key.Kind {
	case KindPlan:
		record = new(Plan)
	case KindHostReport:
		record = new(HostReport)
	case KindResult:
		record = new(Result)
	case KindCleared:
		record = new(Cleared)
	case KindJudgement:
		record = new(Judgement)
	case KindUnitEnd:
		record = new(UnitEnd)
	case KindRunEnd:
		record = new(RunEnd)
	default:
		return nil, fmt.Errorf("%q is not a known kind of record", key.Kind)
	}
	if err := Decode(data, record); err != nil {
		return nil, err
	}
	if record.Key() != key {
		return nil, fmt.Errorf("the record belongs at %s", record.Key().Subject())
	}
	return record, nil
}

func subject(parts ...string) string { return "sandclock." + strings.Join(parts, ".") }
