package mapping

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping/payload"
)

// DryRun maps sample records without a Schema Registry, reading every value
// as JSON, and keeps track of what the samples lacked.
type DryRun struct {
	mapper *Mapper
	// only, if set, is the one source that maps each record.
	only []*sourceRules
	// had is the sources that were tried, each with the parts of a record that some sample had.
	had map[*sourceRules]map[string]bool
}

// NewDryRun maps by the source of this name, or by each record's topic if there is none.
func (r *Rules) NewDryRun(source string) *DryRun {
	dryRun := &DryRun{mapper: &Mapper{rules: r, coverage: payload.Coverage{}}, had: map[*sourceRules]map[string]bool{}}
	if i := slices.IndexFunc(r.sources, func(s *sourceRules) bool { return s.name == source }); i >= 0 {
		dryRun.only = r.sources[i : i+1]
	}
	return dryRun
}

// Map is like Mapper.Map.
func (r *DryRun) Map(record *kgo.Record, now time.Time, visit func(*Result)) {
	sources := r.only
	if sources == nil {
		sources = r.mapper.rules.byTopic[record.Topic]
	}
	for _, source := range sources {
		if r.had[source] == nil {
			r.had[source] = map[string]bool{"kafka.topic": true, "kafka.timestamp": true}
		}
		had := r.had[source]
		had["kafka.key"] = had["kafka.key"] || record.Key != nil
		had["kafka.headers"] = had["kafka.headers"] || len(record.Headers) > 0
	}
	// Only a registry can fail.
	_ = r.mapper.mapBy(context.Background(), sources, record, now, func(result *Result) error {
		visit(result)
		return nil
	})
}

// UnseenPath is something that a source's expressions read and no sample had.
type UnseenPath struct {
	Source string `json:"source"`
	Path   string `json:"path"`
}

// Unseen lists the likely misspellings in the sources that were tried.
func (r *DryRun) Unseen() (unseen []UnseenPath) {
	for _, source := range r.mapper.rules.sources {
		had := r.had[source]
		if had == nil {
			continue
		}
		lacking := slices.DeleteFunc(slices.Clone(source.scope.KafkaUsed), func(part string) bool { return had[part] })
		for _, path := range append(r.mapper.coverage.Missing(source.scope.Shape), lacking...) {
			unseen = append(unseen, UnseenPath{Source: source.name, Path: path})
		}
	}
	return unseen
}
