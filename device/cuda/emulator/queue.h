// The work of one stream. It runs at once, in the caller, until some of it can
// block. From then until the queue is empty again, a thread runs it.
#pragma once
#include "driver.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <thread>

// A point in a queue.
struct Mark {
  std::atomic<bool> pending{false};
  std::chrono::steady_clock::time_point time;
};

// Callers hold the driver's lock.
class Queue : public std::enable_shared_from_this<Queue> {
  struct Item { std::function<void()> work; bool blocks; };
  std::deque<Item> items; // the first is running

  void drain() {
    std::unique_lock<std::recursive_mutex> held(lock);
    for (; !items.empty(); items.pop_front()) {
      Item &item = items.front();
      if (item.blocks) held.unlock();
      item.work();
      if (item.blocks) held.lock();
    }
  }

public:
  bool idle() const { return items.empty(); }

  void push(std::function<void()> work, bool blocks) {
    if (idle() && !blocks) return work();
    items.push_back({std::move(work), blocks});
    if (items.size() == 1) std::thread([self = shared_from_this()] { self->drain(); }).detach();
  }

  void record(std::shared_ptr<Mark> mark) {
    mark->pending = true;
    push([mark] { mark->time = std::chrono::steady_clock::now(), mark->pending = false; }, false);
  }

  void wait(std::shared_ptr<Mark> mark) {
    if (mark->pending) push([mark] { while (mark->pending) std::this_thread::sleep_for(std::chrono::microseconds(50)); }, true);
  }
};
