"""Random programs for the simulator, with all that is true of them. A tick is 10 ns."""

import random
from collections import defaultdict

SECOND, TICK_NS = 10**9, 10


class Program:
    """A loop with wake-ups, calls and nested interrupts, and a second executor that preempts it. Many moments tie."""

    def __init__(self, seed, runs=60, longest=40_000):
        self.random, self.longest = random.Random(seed), longest
        self.steps = [("executor", 0, "loop"), ("executor", 1, "urgent")]
        self.steps += [("adopt", task, f"task{task}") for task in range(1, 6)]
        self.now = SECOND
        # By node, the stretches of its own time; and for each run, (node, start, end).
        self.stretches, self.runs = defaultdict(list), []
        # As (start, end, vector), and (woken at, node, began at).
        self.interrupts, self.wakes, self.pending = [], [], {}
        for _ in range(runs):
            self.run(0, self.random.randrange(1, 5))
            if self.random.random() < 0.5:
                self.steps.append(("idle", 0))
                self.work(None, 1)
        self.steps.append(("idle", 0))

    def tick(self, node):
        ticks = self.random.choice([0, 0, 7, 300, self.longest])
        self.steps.append(("tick", ticks))
        self.stretches[node].append((self.now, self.now + ticks * TICK_NS))
        self.now += ticks * TICK_NS

    def run(self, executor, task):
        start, node = self.now, f"task{task}"
        if task in self.pending:
            self.wakes.append((self.pending.pop(task), node, start))
        self.steps.append(("begin", executor, task))
        self.work(node, 1 + executor)
        self.steps.append(("end", executor, task))
        self.runs.append((node, start, self.now))

    def work(self, node, depth):
        self.tick(node)
        while depth < 3 and (choice := self.random.random()) < 0.6:
            if choice < 0.25:
                start, vector = self.now, 10 + depth
                self.steps.append(("irq_entry", vector))
                self.work(None, depth + 1)
                self.steps.append(("irq_exit", vector))
                self.interrupts.append((start, self.now, vector))
            elif choice < 0.35 and depth == 1 and node:
                self.run(1, 5)
            else:
                task = self.random.choice([task for task in range(1, 5) if f"task{task}" != node])
                self.pending.setdefault(task, self.now)
                self.steps += [("wake", 0, task), ("record", 512 + depth, task)]
            self.tick(node)

    def own_ns(self, node, since=0, until=2**63):
        return sum(max(0, min(end, until) - max(start, since)) for start, end in self.stretches[node])
