// A table that sorts, filters and opens, and builds only the rows that are asked for.

const FIRST_ROWS = 100;
const MORE_ROWS = 500;
const DEEPEST_INDENT = 24;
const PART_COLOURS = 12;

function partSwatch(part, attributes = {}) {
  const colour = `--part:var(--part-${part % PART_COLOURS});${attributes.style ?? ""}`;
  const striped = Math.floor(part / PART_COLOURS) % 2 ? "part striped" : "part";
  return element("span", { ...attributes, class: striped, style: colour, "data-part": part });
}

// Numbers inside text go by their value: `<= 64` comes before `<= 1,024`.
const COLLATOR = new Intl.Collator("en", { numeric: true });
const sortKey = (value) => (typeof value === "string" ? value.replace(/(?<=\d),(?=\d{3})/g, "") : value);
const compareKeys = (one, other) =>
  typeof one === "string" && typeof other === "string"
    ? COLLATOR.compare(one, other)
    : (one > other) - (one < other);

class TableView {
  constructor(table) {
    this.table = table;
    this.columns = table.columns
      .map((column, place) => ({ ...column, place }))
      .filter((column) => column.shown);
    this.parts = this.columns.filter((column) => column.kind === "stacked");
    if (this.parts.length) this.columns.splice(this.columns.indexOf(this.parts[0]), 0, { kind: "stack" });
    [this.file, this.line] = [table.placeOf("file"), table.placeOf("line")];
    this.order = table.rows;
    this.words = [];
    this.sorted = null;
    this.body = element("tbody");
    this.status = element("span", { role: "status" });
    this.more = element("button", { class: "more", click: () => this.showMore() }, "Show more");
    this.wider = element("button", { class: "more", hidden: "", click: () => this.toggleColumns() });
    this.keepsAllColumns = false;
    this.narrowed = new Set();
    this.head = element(
      "tr",
      {},
      table.innerLines && element("td"),
      this.columns.map((each) => this.title(each)),
    );
    this.foot = element("tfoot");
    this.grid = element("table", {}, element("thead", {}, this.head), this.body, this.foot);
    this.scroll = element("div", { class: "scroll" }, this.grid);
    this.node = element(
      "div",
      { class: "grid" },
      this.parts.length > 0 && this.legend(),
      this.scroll,
      element("p", { class: "status" }, this.status, this.more, this.wider),
    );
    this.refresh();
    let width = 0;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === width || !contentRect.width) return;
      width = contentRect.width;
      this.fit();
    }).observe(this.node);
  }

  // Leaves out the least needed columns until the rest have room. What is still too wide scrolls in place.
  fit() {
    const room = this.node.clientWidth;
    if (!room) return;
    this.narrow(new Set());
    let excess = this.grid.offsetWidth - room;
    const width = (column) =>
      this.head.children[this.columns.indexOf(column) + !!this.table.innerLines].offsetWidth;
    const narrowed = new Set();
    for (const column of this.byNeed()) {
      if (excess <= 0) break;
      excess -= width(column);
      narrowed.add(column);
    }
    // A wide one that went last may have made room for others.
    for (const column of [...narrowed].reverse()) {
      if (excess + width(column) > 0) continue;
      excess += width(column);
      narrowed.delete(column);
    }
    this.wider.hidden = !narrowed.size;
    this.wider.textContent = this.keepsAllColumns ? "Fewer columns" : `All columns (${narrowed.size} more)`;
    if (!this.keepsAllColumns) this.narrow(narrowed);
    this.scroll.classList.toggle("wide", this.grid.offsetWidth > room);
  }

  // The columns that may be left out, the least needed first. A row keeps its name and its main figure.
  byNeed() {
    const figures = this.columns.filter(({ kind }) => !["text", "ordinal", "bar"].includes(kind));
    // A tree's first amount is the inclusive one.
    const isMain = ({ meaning }) => (this.table.code === "calls" ? meaning !== "count" : meaning === "cost");
    const main = figures.find(isMain) ?? figures[0];
    const isKept = (column) =>
      [this.columns[0], main, this.sorted?.column].includes(column) || column.meaning === "line";
    const next = this.columns[this.columns.indexOf(main) + 1];
    const need = (column) => {
      const { kind, spare, meaning } = column;
      if (kind === "text" && !spare) return 3;
      if (meaning === "count" || kind === "bar" || (column === next && kind !== "number")) return 2;
      return spare || meaning === "cumulative" ? 0 : 1;
    };
    return this.columns
      .filter((column) => !isKept(column))
      .reverse()
      .sort((one, other) => need(one) - need(other));
  }

  narrow(columns) {
    if (!columns.size && !this.narrowed.size) return;
    this.narrowed = columns;
    for (const row of this.grid.rows) if (row.className !== "details") this.hideCells(row);
  }

  hideCells(row) {
    const cells = [...row.children].slice(-this.columns.length);
    cells.forEach((cell, place) => (cell.hidden = this.narrowed.has(this.columns[place])));
    return row;
  }

  toggleColumns() {
    this.keepsAllColumns = !this.keepsAllColumns;
    this.fit();
  }

  title(column) {
    if (column.kind === "bar" || column.kind === "stack") return element("td");
    const button = element("button", { click: () => this.sort(column, title) }, column.title);
    const title = element("th", { scope: "col", class: column.kind }, button);
    return title;
  }

  legend() {
    const stress = (part) => {
      for (const swatch of this.node.querySelectorAll(".part")) {
        swatch.classList.toggle("faded", part !== null && Number(swatch.dataset.part) !== part);
      }
    };
    const key = ({ title }, part) => {
      const [on, off] = [() => stress(part), () => stress(null)];
      return element(
        "li",
        { tabindex: 0, mouseenter: on, focus: on, mouseleave: off, blur: off },
        partSwatch(part),
        title,
      );
    };
    return element("ul", { class: "legend", "aria-label": "Legend" }, this.parts.map(key));
  }

  // The first press gives the usual direction, the second the other, and the third the report's own order.
  sort(column, title) {
    const usual = column.kind === "text" || column.kind === "ordinal" ? 1 : -1;
    const direction = this.sorted?.column !== column ? usual : this.sorted.direction === usual ? -usual : 0;
    this.sorted = direction ? { column, direction } : null;
    for (const other of this.head.children) other.removeAttribute("aria-sort");
    this.order = this.table.rows;
    if (direction) {
      title.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const keys = this.order.map((row) => sortKey(this.table.cell(row, column.place)));
      const absent = (key) => key === null || key === "";
      const compare = (one, other) => direction * compareKeys(one, other);
      this.order.sort(
        (one, other) => absent(keys[one]) - absent(keys[other]) || compare(keys[one], keys[other]),
      );
    }
    this.node.classList.toggle("resorted", direction !== 0);
    this.refresh();
  }

  filter(words) {
    if (words.join() === this.words.join()) return;
    this.words = words;
    this.refresh();
  }

  refresh() {
    const { table, words } = this;
    const labels = table.columns.flatMap(({ kind }, place) =>
      kind === "text" || kind === "ordinal" ? [place] : [],
    );
    const label = (row) =>
      labels
        .map((place) => table.cell(row, place))
        .join(":")
        .toLowerCase();
    if (words.length) this.labels ??= table.rows.map(label);
    const matches = (row) => words.every((word) => this.labels[row].includes(word));
    this.matching = words.length ? this.order.filter(matches) : this.order;
    this.built = 0;
    this.body.replaceChildren();
    const summaries = [table.hasOther && "other", table.hasTotal && "total"].filter((name) => name);
    const usual = () => summaries.map((name, after) => this.row(table.length + after, name));
    this.foot.replaceChildren(...(words.length ? this.matchingTotal() : usual()));
    this.extend(FIRST_ROWS);
  }

  // The sums of the rows that match, in the columns whose rows add up to their total.
  matchingTotal() {
    const { table, matching } = this;
    if (!table.hasTotal || !matching.length) return [];
    const addsUp = ({ kind, place, meaning }) => {
      if (!["number", "delta", "percent"].includes(kind) || meaning === "cumulative") return false;
      const total = table.cell(table.totalRow, place);
      const sum = table.sum(table.hasOther ? [...table.rows, table.length] : table.rows, place);
      // Each row may have been rounded.
      const slack = (table.length + 1) * (kind === "percent" ? 1e-6 : 0.5);
      return (
        isNumber(total) && Math.abs(Number(sum) - Number(total)) <= Math.min(slack, magnitude(total) / 100)
      );
    };
    this.summed ??= new Set(this.columns.filter(addsUp));
    const text = (column, place) =>
      this.summed.has(column)
        ? show(table.sum(matching, column.place), column.kind)
        : place
          ? ""
          : "Matching";
    const cells = this.columns.map((column, place) =>
      element("td", { class: column.kind }, text(column, place)),
    );
    return [this.hideCells(element("tr", { class: "total" }, table.innerLines && element("td"), cells))];
  }

  // The button moves out of sight, or goes, so the focus moves to the first of the new rows.
  showMore() {
    const last = this.body.lastChild;
    this.extend(MORE_ROWS);
    last.nextSibling.tabIndex = -1;
    last.nextSibling.focus();
  }

  extend(count) {
    const rows = this.matching.slice(this.built, this.built + count);
    this.body.append(...rows.map((row) => this.row(row)));
    this.built += rows.length;
    this.more.hidden = this.built === this.matching.length;
    const [built, matching, all] = [this.built, this.matching.length, this.table.length].map(FORMATS.number);
    const statuses = [
      this.words.length && `${matching} of ${all} rows match.`,
      !this.more.hidden && `Showing ${built} of ${matching}.`,
    ];
    this.status.textContent = this.table.length ? statuses.filter((status) => status).join(" ") : "None.";
    this.fit();
  }

  row(row, className) {
    const opener = this.table.innerLines && element("td", { class: "opener" });
    const node = element(
      "tr",
      { class: className },
      opener,
      this.columns.map((column) => this.cell(row, column)),
    );
    const inner = className ? [] : this.table.inner(row);
    if (inner.length) {
      const button = element("button", {
        "aria-label": `Show ${inner.map(({ view }) => view).join(" and ")}`,
      });
      const details = () => element("td", { colspan: node.children.length }, innerTables(inner));
      opener.append(button);
      node.classList.add("opens");
      disclose(button, node, () => element("tr", { class: "details" }, details()));
    }
    return this.hideCells(node);
  }

  cell(row, { kind, meaning, place }) {
    if (kind === "stack") return element("td", { class: kind }, this.stack(row));
    const value = this.table.cell(row, place);
    if (kind === "bar") return element("td", { class: kind }, isNumber(value) && bar(Number(value)));
    const direction = kind === "change" ? trend(value) : "";
    const muted =
      value === null || (["misses", "exits", "syscalls"].includes(meaning) && value === 0) ? "muted" : "";
    const running = meaning === "cumulative" ? "running" : "";
    const isDeleted = meaning === "line" && this.table.meant(row, "deleted");
    const text = show(value, kind) + (isDeleted ? " (deleted)" : "");
    const depth = meaning === "function" && this.table.meant(row, "depth");
    const isPath = meaning === "file" || meaning === "library";
    const href = ["file", "line", "function"].includes(meaning) && text && this.sourceAddress(row);
    const content = href ? element("a", { href, tabindex: meaning === "file" ? 0 : -1 }, text) : text;
    const attributes = {
      class: `${meaning === "function" ? meaning : ""} ${kind} ${direction} ${muted} ${running}`,
      title: text.length > 24 ? text : null,
      style: isNumber(depth) ? `--depth:${Math.min(depth, DEEPEST_INDENT)}` : null,
    };
    return element("td", attributes, isPath ? filePath(content) : content);
  }

  sourceAddress(row) {
    const [file, line] = [this.table.cell(row, this.file), this.table.cell(row, this.line)];
    return sourceAddress(this.table.runtime, file, this.table.meant(row, "deleted") ? null : line);
  }

  stack(row) {
    const segment = ({ title, place }, part) => {
      const share = magnitude(this.table.cell(row, place));
      return (
        share > 0 &&
        partSwatch(part, { style: `width:${share * 100}%`, title: `${title}: ${show(share, "percent")}` })
      );
    };
    return element("span", { class: "track", "aria-hidden": true }, this.parts.map(segment));
  }
}

function innerTables(inner) {
  const section = (table) => {
    const heading = table.headings.at(-1) ?? table.view;
    const notes = table.notes.map((text) => note(text));
    return element(
      "section",
      {},
      inner.length > 1 && element("h4", {}, heading),
      new TableView(table).node,
      notes,
    );
  };
  return element("div", { class: "inner" }, inner.map(section));
}
