// A table that sorts, filters and opens, and builds only the rows that are asked for.

const FIRST_ROWS = 100;
const MORE_ROWS = 500;
const PART_COLOURS = 12;

function partSwatch(part, attributes = {}) {
  const colour = `--part:var(--part-${part % PART_COLOURS});${attributes.style ?? ""}`;
  const striped = Math.floor(part / PART_COLOURS) % 2 ? "part striped" : "part";
  return element("span", { ...attributes, class: striped, style: colour, "data-part": part });
}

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
    this.more = element("button", { class: "more", click: () => this.extend(MORE_ROWS) }, "Show more");
    this.head = element(
      "tr",
      {},
      table.innerLines && element("td"),
      this.columns.map((each) => this.title(each)),
    );
    const summaries = [table.hasOther && "other", table.hasTotal && "total"].filter((name) => name);
    const foot = element(
      "tfoot",
      {},
      summaries.map((name, after) => this.row(table.length + after, name)),
    );
    const grid = element("table", {}, element("thead", {}, this.head), this.body, foot);
    this.node = element(
      "div",
      { class: "grid" },
      this.parts.length > 0 && this.legend(),
      element("div", { class: "scroll" }, grid),
      element("p", { class: "status" }, this.status, this.more),
    );
    this.refresh();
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
      const keys = this.order.map((row) => this.table.cell(row, column.place));
      const absent = (key) => key === null || key === "";
      const compare = (one, other) => (one < other ? -direction : one > other ? direction : 0);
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
    this.extend(FIRST_ROWS);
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
    return node;
  }

  cell(row, { kind, meaning, place }) {
    if (kind === "stack") return element("td", { class: kind }, this.stack(row));
    const value = this.table.cell(row, place);
    if (kind === "bar") return element("td", { class: kind }, isNumber(value) && bar(Number(value)));
    const trend = kind === "change" && isNumber(value) ? (value > 0 ? "rise" : value < 0 ? "fall" : "") : "";
    const muted = value === null || (["misses", "exits", "syscalls"].includes(meaning) && value === 0) ? "muted" : "";
    const running = meaning === "cumulative" ? "running" : "";
    const text = show(value, kind);
    const isPath = meaning === "file" || meaning === "library";
    const href = ["file", "line", "function"].includes(meaning) && text && this.sourceAddress(row);
    const content = href ? element("a", { href, tabindex: meaning === "file" ? 0 : -1 }, text) : text;
    const attributes = {
      class: `${meaning === "function" ? meaning : ""} ${kind} ${trend} ${muted} ${running}`,
      title: text.length > 24 ? text : null,
    };
    return element(
      "td",
      attributes,
      isPath ? element("span", { class: "path" }, element("bdi", {}, content)) : content,
    );
  }

  sourceAddress(row) {
    const [file, line] = [this.table.cell(row, this.file), this.table.cell(row, this.line)];
    return sources.has(file) && sourceAddress(this.table.runtime, file, line);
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
