package value

// Arena holds the collections and text of short-lived values, so that making
// them allocates nothing. They are valid until Reset.
type Arena struct {
	// open has the items of the collections being built, innermost last.
	open  []Item
	items []Item
	text  []byte
}

// Reset reuses the arena's memory, unless one large event has swollen it.
func (a *Arena) Reset() {
	const keptItems, keptText = 1 << 14, 1 << 18
	if cap(a.items) > keptItems || cap(a.open) > keptItems || cap(a.text) > keptText {
		*a = Arena{}
	}
	// Stale items would keep whole fetches from Kafka alive.
	clear(a.open)
	clear(a.items)
	a.open, a.items, a.text = a.open[:0], a.items[:0], a.text[:0]
}

// Size is the number of items held.
func (a *Arena) Size() int { return len(a.open) + len(a.items) }

// Begin starts a collection, and returns the mark that End takes.
func (a *Arena) Begin() int { return len(a.open) }

// Add puts an item in the innermost open collection.
func (a *Arena) Add(key string, v Value) { a.open = append(a.open, Item{Key: key, Value: v}) }

// End closes the collection begun at mark.
func (a *Arena) End(kind Kind, mark int) Value {
	start := len(a.items)
	a.items = append(a.items, a.open[mark:]...)
	clear(a.open[mark:])
	a.open = a.open[:mark]
	return Collection(kind, a.items[start:])
}

// Text spells a scalar as AppendText does.
func (a *Arena) Text(v Value) (string, error) {
	if v.Kind() == KindString {
		return v.text(), nil
	}
	start := len(a.text)
	var err error
	a.text, err = v.AppendText(a.text)
	return Borrow(a.text[start:]), err
}

// Concat joins two strings.
func (a *Arena) Concat(left, right string) string {
	start := len(a.text)
	a.text = append(append(a.text, left...), right...)
	return Borrow(a.text[start:])
}
