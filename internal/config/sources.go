package config

import (
	"slices"

	"rollrank/internal/mapping"
)

const maxSources = 250

// namedEntries reads a section whose keys are names that the user chose.
func (v value) namedEntries(limit int) []value {
	entries := v.entries()
	if len(entries) == 0 || len(entries) > limit {
		v.fail("has %d entries: it takes 1 to %d", len(entries), limit)
		return nil
	}
	for _, entry := range entries {
		entry.checkName(entry.name)
	}
	return entries
}

func readSources(v value, deadLetterTopic string) []mapping.Source {
	var sources []mapping.Source
	for _, entry := range v.required("{gifts: {topics: [gifts], id: event_id, time: timestamp}}").namedEntries(maxSources) {
		keys := entry.section("topics", "format", "id", "time", "time_unit", "where", "each", "fields", "streak")
		source := readSource(keys)
		for _, item := range keys.get("topics").required("[gifts]").items() {
			topic := item.topic()
			if topic == deadLetterTopic {
				item.fail("%s is the dead-letter topic, so its letters would go round for ever: read them with `rollrank redrive`", topic)
			}
			if !slices.Contains(source.Topics, topic) {
				source.Topics = append(source.Topics, topic)
			}
		}
		sources = append(sources, source)
	}
	return sources
}

func readSource(keys section) mapping.Source {
	source := mapping.Source{
		Name:     keys.name,
		Format:   choose(keys.get("format"), mapping.FormatJSON, mapping.FormatRegistry),
		ID:       keys.get("id").required("event_id").texts(),
		Time:     keys.get("time").required("timestamp").text(""),
		TimeUnit: keys.get("time_unit").text(""),
		Where:    keys.get("where").text(""),
		Each:     keys.get("each").text(""),
		Fields:   map[string]string{},
	}
	for _, field := range keys.get("fields").entries() {
		source.Fields[field.name] = field.text("")
	}
	if streak := keys.get("streak"); streak.present() {
		parts := streak.section("key", "count")
		source.Streak = &mapping.Streak{
			Key:   parts.get("key").required("[user_id, combo_id]").texts(),
			Count: parts.get("count").required("repeat_count").text(""),
		}
	}
	return source
}
