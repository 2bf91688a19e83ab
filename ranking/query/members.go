package query

import (
	"context"
	"fmt"
	"slices"

	"rollrank/ranking"
)

// Rank reads a member's standing, with up to around neighbours on each side.
func (s *Reader) Rank(ctx context.Context, query Query, member string, around int) (Standing, error) {
	r, err := s.readingOf(query)
	if err != nil {
		return Standing{}, err
	}
	if err := checkSize("around", around, 0, MaxNeighbours); err != nil {
		return Standing{}, err
	}
	// The gap needs the member just ahead, even when no neighbours are shown.
	reach, home := max(around, 1), r.homeOf(member)
	atHome, err := r.readPlaces(ctx, home, reach, []string{member}, nil)
	if err != nil {
		return Standing{}, err
	}
	own := atHome.places[0].own
	if own == nil {
		return Standing{}, refuseQuery(RefusalUnknownMember, "%.80q is not on board %s in period %s", member, r.board.Name, r.board.Label(r.period))
	}
	placements, err := readParts(r, func(part int) (placement, error) {
		if part == home {
			return atHome, nil
		}
		return r.readPlaces(ctx, part, reach, nil, []scored{*own})
	})
	if err != nil {
		return Standing{}, err
	}
	return r.standing(placements, around)
}

func (r *reading) standing(placements []placement, around int) (Standing, error) {
	var (
		excerpts   []excerpt
		nextBetter *scored
		position   int
	)
	for _, part := range placements {
		excerpts = append(excerpts, part.surroundings)
		position += part.places[0].ahead
		if part.nextBetter != nil && (nextBetter == nil || r.compare(*nextBetter, *part.nextBetter) < 0) {
			nextBetter = part.nextBetter
		}
	}
	from := max(0, position-max(around, 1))
	rows, ok := r.merge(excerpts, from, position+around+1)
	if !ok {
		return Standing{}, fmt.Errorf("the shards of board %s do not merge around rank %d", r.board.Name, position+1)
	}
	heading, err := r.heading(totalOf(excerpts))
	at := position - from
	standing := Standing{Heading: heading, Row: rows[at], Above: rows[max(0, at-around):at], Below: rows[at+1:]}
	standing.Percentile = float64(10000*int64(heading.Total-standing.Rank+1)/int64(heading.Total)) / 100
	if standing.Rank > 1 {
		target := rows[at-1].Score.Units
		if r.competition {
			target = nextBetter.points()
		}
		gap := target - standing.Score.Units
		standing.Gap = &ranking.Score{Units: max(gap, -gap), Decimals: r.board.Decimals}
	}
	return standing, err
}

// Friends reads the rows of chosen members. A repeated member counts once.
func (s *Reader) Friends(ctx context.Context, query Query, members []string) (FriendList, error) {
	r, err := s.readingOf(query)
	if err != nil {
		return FriendList{}, err
	}
	if err := checkSize("the number of members", len(members), 1, MaxFriends); err != nil {
		return FriendList{}, err
	}
	members = slices.Compact(slices.Sorted(slices.Values(members)))
	byHome := make([][]string, len(r.keys))
	for _, member := range members {
		home := r.homeOf(member)
		byHome[home] = append(byHome[home], member)
	}
	placements, err := readParts(r, func(part int) (placement, error) {
		return r.readPlaces(ctx, part, 0, byHome[part], nil)
	})
	if err != nil {
		return FriendList{}, err
	}
	friends := r.ownEntries(placements)
	if len(r.keys) > 1 {
		placements, err = readParts(r, func(part int) (placement, error) { return r.readPlaces(ctx, part, 0, nil, friends) })
		if err != nil {
			return FriendList{}, err
		}
	} else {
		placements[0].places = r.presentInOrder(placements[0].places)
	}
	list, err := r.friendList(friends, placements)
	found := make(map[string]bool, len(friends))
	for _, friend := range friends {
		found[friend.member] = true
	}
	list.Missing = slices.DeleteFunc(members, func(member string) bool { return found[member] })
	return list, err
}

// friendList needs a place for each of the sorted friends in every placement.
// On a split board those were counted a moment after the friends' scores were
// read, so the friends are taken out as they stood then and put back as read.
// That keeps the ranks distinct and in the order of the scores shown.
func (r *reading) friendList(friends []scored, placements []placement) (FriendList, error) {
	counted := r.ownEntries(placements)
	total := len(friends) - len(counted)
	for _, part := range placements {
		total += part.total
	}
	entries := make([]Friend, len(friends))
	listRanks := numbering{reading: r}
	for i, friend := range friends {
		row := listRanks.next(friend)
		entries[i] = Friend{Row: row, ListRank: row.Rank}
		countedAhead, _ := slices.BinarySearchFunc(counted, friend, r.compare)
		if r.competition {
			countedAhead = r.countOutscoring(counted, friend)
		}
		entries[i].Rank -= countedAhead
		for _, part := range placements {
			if r.competition {
				entries[i].Rank += part.places[i].better
			} else {
				entries[i].Rank += part.places[i].ahead
			}
		}
	}
	heading, err := r.heading(total)
	return FriendList{Heading: heading, Entries: entries}, err
}

// ownEntries are the placed members that their parts hold, in rank order.
func (r *reading) ownEntries(placements []placement) []scored {
	var places []place
	for _, part := range placements {
		places = append(places, part.places...)
	}
	var entries []scored
	for _, present := range r.presentInOrder(places) {
		entries = append(entries, *present.own)
	}
	return entries
}

// presentInOrder reuses the memory of places.
func (r *reading) presentInOrder(places []place) []place {
	places = slices.DeleteFunc(places, func(p place) bool { return p.own == nil })
	slices.SortFunc(places, func(a, b place) int { return r.compare(*a.own, *b.own) })
	return places
}
