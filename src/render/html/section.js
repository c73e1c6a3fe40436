// A page of tables.

class Section {
  constructor() {
    this.entries = [];
  }

  // Adds a table under `headings`.
  add(table, headings) {
    this.entries.push({ table, headings });
  }

  build() {
    for (const entry of this.entries) {
      const { table, headings } = entry;
      const isVerbatim = table.columns[0]?.kind === "verbatim";
      entry.text = isVerbatim ? table.rows.map((row) => table.cell(row, 0)).join("\n") : null;
      entry.view = !isVerbatim && table.columns.length > 0 ? new TableView(table) : null;
      entry.titles = headings.map((heading, depth) => element(`h${Math.min(depth + 3, 6)}`, {}, heading));
      const notes = table.notes.map((text) => note(text));
      entry.node = element(
        "section",
        {},
        entry.titles,
        isVerbatim && verbatim(entry.text),
        entry.view?.node,
        notes,
      );
    }
    this.nothing = note("Nothing on this page matches the filter.", "note warning");
    this.filter([]);
    return element(
      "div",
      {},
      this.entries.map(({ node }) => node),
      this.nothing,
    );
  }

  // A word may be in a row or in a heading above it. Among several tables, one with no match is hidden.
  filter(words) {
    let open = [];
    for (const { headings, titles, view, text, node } of this.entries) {
      const path = headings.join(" ").toLowerCase();
      const wanted = words.filter((word) => !path.includes(word));
      view?.filter(wanted);
      const hasMatch = view
        ? view.matching.length > 0
        : wanted.every((word) => text?.toLowerCase().includes(word));
      node.hidden = this.entries.length > 1 && wanted.length > 0 && !hasMatch;
      if (node.hidden) continue;
      const first = headings.findIndex((heading, depth) => heading !== open[depth]);
      titles.forEach((title, depth) => (title.hidden = first < 0 || depth < first));
      open = headings;
    }
    this.nothing.hidden = !words.length || this.entries.some(({ node }) => !node.hidden);
  }

  visit() {}
}
