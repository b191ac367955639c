// Package queue is a typed priority queue; container/heap would box every item.
package queue

// Queue hands out the least item first.
type Queue[T interface{ Compare(T) int }] []T

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	items := append(*q, item)
	for i := len(items) - 1; i > 0 && items[i].Compare(items[(i-1)/2]) < 0; i = (i - 1) / 2 {
		items[i], items[(i-1)/2] = items[(i-1)/2], items[i]
	}
	*q = items
}

// Pop removes the least item. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	items := *q
	least, last := items[0], len(items)-1
	items[0] = items[last]
	items = items[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && items[child+1].Compare(items[child]) < 0 {
			child++
		}
		if items[i].Compare(items[child]) <= 0 {
			break
		}
		items[i], items[child] = items[child], items[i]
	}
	*q = items
	return least
}
