// The first page: each runtime's total and its dearest code, and then the tables that sum the report up.

const DEAREST = 5;
// Of a longer path, only the ends are shown.
const PATH_ENDS = [2, 3];

class Overview extends Section {
  build() {
    const costed = tables.filter((table) => table.topic && table.hasTotal && table.placeOf("cost") >= 0);
    const byRuntime = Map.groupBy(costed, ({ runtime }) => runtime);
    this.summary = element(
      "div",
      { class: "summary" },
      [...byRuntime].map(([runtime, own]) => this.ofRuntime(runtime, own)),
    );
    return element("div", {}, this.summary, super.build());
  }

  filter(words) {
    this.summary.hidden = words.length > 0;
    super.filter(words);
  }

  ofRuntime(runtime, own) {
    const ops = own.find(({ topic }) => topic === "what") ?? own[0];
    const place = ops.placeOf("cost");
    const total = ops.cell(ops.totalRow, place);
    const isChange = ops.columns[place].kind === "delta";
    const change = isChange && ops.columns[place + 1].kind === "change" && ops.cell(ops.totalRow, place + 1);
    const figure =
      show(total, ops.columns[place].kind) + (isNumber(change) ? ` (${show(change, "change")})` : "");
    const flame = flames.find(({ table }) => table.runtime === runtime);
    const lines = own.find(({ code }) => code === "lines");
    return element(
      "section",
      {},
      element("p", { class: "muted" }, `${isChange ? "Change in total cost" : "Total cost"}, ${runtime}`),
      element("p", { class: `figure ${isChange ? trend(total) : ""}` }, figure),
      flame ? this.paths(flame) : this.rows(lines ?? ops, isChange),
    );
  }

  // The paths at whose ends the most cost lands, or changed.
  paths(flame) {
    const size = ({ own }) => Math.abs(growth(own));
    const frames = flame.tree().frames.filter((frame) => frame.parent && size(frame) > 0);
    const entry = (frame) => {
      const names = frame.path.map(({ name }) => name);
      if (names.length > PATH_ENDS[0] + PATH_ENDS[1] + 1) {
        names.splice(PATH_ENDS[0], names.length - PATH_ENDS[0] - PATH_ENDS[1], "…");
      }
      const last = element("b", {}, names.pop());
      const label = element(
        "a",
        { href: flame.address(frame) },
        names.map((name) => `${name} › `),
        last,
      );
      return { cost: growth(frame.own), label: [label, " ", element("small", {}, flame.place(frame))] };
    };
    const entries = frames
      .sort((one, other) => size(other) - size(one))
      .slice(0, DEAREST)
      .map(entry);
    return this.ranking(
      flame.isComparison ? "Paths that changed most" : "Dearest paths",
      flame.page,
      entries,
      flame.isComparison,
    );
  }

  rows(table, isChange) {
    const size = (row) => magnitude(table.meant(row, "cost"));
    const entry = (row) => {
      const [file, line] = [table.meant(row, "file"), table.meant(row, "line")];
      const isDeleted = table.meant(row, "deleted");
      const href = sourceAddress(table.runtime, file, isDeleted ? null : line);
      const place = element(
        href ? "a" : "span",
        { href: href || null },
        `${file}:${line}${isDeleted ? " (deleted)" : ""}`,
      );
      const label = line
        ? [element("b", {}, table.meant(row, "function")), " ", place]
        : table.meant(row, "function") || table.cell(row, 0);
      return { cost: table.meant(row, "cost"), label };
    };
    const entries = table.rows
      .filter(size)
      .sort((one, other) => size(other) - size(one))
      .slice(0, DEAREST)
      .map(entry);
    const title = isChange ? `Largest changes in ${table.view}` : `Dearest ${table.view}`;
    return this.ranking(title, table.page, entries, isChange);
  }

  ranking(title, page, entries, isChange) {
    const item = ({ cost, label }) =>
      element(
        "li",
        {},
        element("span", { class: isChange ? trend(cost) : null }, show(cost, isChange ? "delta" : "number")),
        bar(Number(cost) / magnitude(entries[0].cost)),
        element("span", {}, label),
      );
    const all = page && element("a", { href: address({ page: page.id }) }, "See all");
    return (
      entries.length > 0 && [
        element("h3", {}, title, " ", all),
        element("ul", { class: "ranking" }, entries.map(item)),
      ]
    );
  }
}
