// The tree of calls, from the callers down or from the callees up.

// A function on one path. `own` and `all` are costs without and with its callees, each for the base and the head.
class Frame {
  constructor(parent, { name, file, line }) {
    Object.assign(this, { parent, name, file, line, own: [0, 0], all: [0, 0], calls: null, width: 0 });
    this.callees = new Map();
    this.children = lazy(() => [...this.callees.values()].sort((one, other) => other.width - one.width));
  }

  // The child that stands for the same function as `like`.
  child(like) {
    const key = `${like.name}\n${like.file}\n${like.line}`;
    if (!this.callees.has(key)) this.callees.set(key, new Frame(this, like));
    return this.callees.get(key);
  }

  // From the outermost frame to this one, without the root.
  get path() {
    const path = [];
    for (let frame = this; frame.parent; frame = frame.parent) path.push(frame);
    return path.reverse();
  }

  get label() {
    return `${this.name} ${this.file ?? ""}:${this.line ?? ""}`.toLowerCase();
  }
}

// The head's cost less the base's. A report on one run has a base of 0.
const growth = ([base, head]) => head - base;

function addCosts(sum, costs, sign = 1) {
  costs.forEach((cost, side) => (sum[side] += sign * cost));
}

// The root and every frame of a table of calls, each after its parent. Calls from different lines are one frame.
function callTree(table) {
  const [depth, name, file, line, calls, ...sides] = "depth function file line count baseInclusive inclusive"
    .split(" ")
    .map((meaning) => table.placeOf(meaning));
  const root = new Frame(null, { name: "all" });
  const [open, frames] = [[root], new Set([root])];
  for (const row of table.rows) {
    const cell = (place) => table.cell(row, place);
    open.length = Math.min(open.length, cell(depth) + 1);
    const frame = open.at(-1).child({ name: cell(name), file: cell(file) || null, line: cell(line) || null });
    const costs = sides.map((place) => magnitude(cell(place)));
    addCosts(frame.all, costs);
    addCosts(frame.own, costs);
    addCosts(frame.parent.own, costs, -1);
    if (isNumber(cell(calls))) frame.calls += Number(cell(calls));
    open.push(frame);
    frames.add(frame);
  }
  // The total also has the outermost calls that were too small to list.
  const total = (place, side) =>
    table.hasTotal ? magnitude(table.cell(table.totalRow, place)) : -root.own[side];
  root.all = sides.map(total);
  addCosts(root.own, root.all);
  // Each frame has room for the larger of its two costs, so that what is gone can be seen too.
  for (const frame of [...frames].reverse()) {
    frame.width += Math.max(...frame.own, 0);
    if (frame.parent) frame.parent.width += frame.width;
  }
  return { root, frames: [...frames] };
}

// The tree whose first level is where the cost lands, and whose deeper ones are the callers. It grows as it is shown.
function invertedTree({ root, frames }) {
  const grow = (inverted, walks) => {
    const usual = inverted.children;
    inverted.children = lazy(() => {
      const onward = Map.groupBy(
        walks.filter(({ at }) => at.parent),
        ({ at }) => inverted.child(at),
      );
      for (const [child, group] of onward)
        grow(
          child,
          group.map(({ at, own }) => ({ at: at.parent, own })),
        );
      return usual();
    });
    for (const { own } of walks) {
      addCosts(inverted.all, own);
      inverted.width += Math.max(...own, 0);
    }
    return inverted;
  };
  const walks = frames.filter(({ own }) => own.some((cost) => cost > 0)).map((at) => ({ at, own: at.own }));
  return grow(new Frame(null, root), walks);
}
