// Containers whose links live in the elements. Moving an element never allocates, so a callback
// that was accepted can be delivered however short of memory the process is.
#pragma once

namespace clpulse {

/// The base of an element of a List.
struct Link {
  Link* previous = this;
  Link* next = this;

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() = default;

  bool linked() const { return next != this; }

  /// Leaves whichever list holds this element, if any.
  void unlink() {
    previous->next = next;
    next->previous = previous;
    previous = next = this;
  }

  void move_after(Link& place) {
    unlink();
    previous = &place;
    next = place.next;
    next->previous = place.next = this;
  }
};

/// Doubly linked. Null marks either end.
template <typename T>
class List {
 public:
  /// The element that it is at must stay in the list.
  struct Iterator {
    Link* link;
    T& operator*() const { return *static_cast<T*>(link); }
    void operator++() { link = link->next; }
    friend bool operator==(Iterator, Iterator) = default;
  };
  Iterator begin() const { return {ends_.next}; }
  Iterator end() const { return {const_cast<Link*>(&ends_)}; }

  bool empty() const { return !ends_.linked(); }
  T* front() const { return element(ends_.next); }
  T* back() const { return element(ends_.previous); }
  T* after(const T& item) const { return element(item.next); }
  T* before(const T& item) const { return element(item.previous); }

  // These take the element out of its present list first.
  void push_front(T& item) { item.move_after(ends_); }
  void push_back(T& item) {
    item.unlink();
    item.move_after(*ends_.previous);
  }

  /// Moves all of `other` ahead of this list's elements.
  void prepend(List& other) {
    if (other.empty()) return;
    Link* first = other.ends_.next;
    Link* last = other.ends_.previous;
    other.ends_.previous = other.ends_.next = &other.ends_;
    last->next = ends_.next;
    ends_.next->previous = last;
    first->previous = &ends_;
    ends_.next = first;
  }

 private:
  T* element(Link* link) const { return link == &ends_ ? nullptr : static_cast<T*>(link); }

  Link ends_;
};

/// First in, first out, in one pointer: a ring through T::next, held by its newest element.
template <typename T>
class Fifo {
 public:
  bool empty() const { return newest_ == nullptr; }
  T* front() const { return empty() ? nullptr : newest_->next; }
  T* after(const T& item) const { return &item == newest_ ? nullptr : item.next; }

  void push(T& item) {
    item.next = empty() ? &item : newest_->next;
    if (!empty()) newest_->next = &item;
    newest_ = &item;
  }

  T* pop() {
    T* oldest = front();
    if (oldest == newest_) {
      newest_ = nullptr;
    } else {
      newest_->next = oldest->next;
    }
    return oldest;
  }

  /// Moves all of `other` behind this queue's elements.
  void append(Fifo& other) {
    if (other.empty()) return;
    if (!empty()) {
      T* oldest = front();
      newest_->next = other.front();
      other.newest_->next = oldest;
    }
    newest_ = other.newest_;
    other.newest_ = nullptr;
  }

 private:
  T* newest_ = nullptr;
};

}  // namespace clpulse
