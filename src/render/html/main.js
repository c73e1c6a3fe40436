// The pages, and moving between them.

// Tables under one heading.
class Section {
  constructor() {
    this.entries = [];
  }

  build() {
    for (const entry of this.entries) {
      const { table, headings } = entry;
      const isVerbatim = table.columns[0]?.kind === "verbatim";
      const block = isVerbatim && element("pre", {}, table.rows.map((row) => table.cell(row, 0)).join("\n"));
      entry.view = !isVerbatim && table.columns.length > 0 ? new TableView(table) : null;
      entry.titles = headings.map((heading, depth) => element(`h${Math.min(depth + 3, 6)}`, {}, heading));
      entry.node = element(
        "section",
        {},
        entry.titles,
        block,
        entry.view?.node,
        table.notes.map((text) => note(text)),
      );
    }
    this.filter([]);
    return element(
      "div",
      {},
      this.entries.map(({ node }) => node),
    );
  }

  // A word may be in a row or in a heading above it. Among several tables, one with no match is hidden.
  filter(words) {
    let open = [];
    for (const { headings, titles, view, node } of this.entries) {
      const path = headings.join(" ").toLowerCase();
      const wanted = words.filter((word) => !path.includes(word));
      view?.filter(wanted);
      node.hidden = this.entries.length > 1 && wanted.length > 0 && !view?.matching.length;
      if (node.hidden) continue;
      const first = headings.findIndex((heading, depth) => heading !== open[depth]);
      titles.forEach((title, depth) => (title.hidden = first < 0 || depth < first));
      open = headings;
    }
  }

  visit() {}
}

const pages = new Map();

function addPage(group, title, content) {
  const id = group ? `${group}/${title}` : title;
  if (!pages.has(id)) {
    const link = element("a", { href: address({ page: id }) }, title);
    pages.set(id, { id, group, title, content, link, node: lazy(() => content.build()), search: "" });
  }
  return pages.get(id);
}

for (const table of tables) {
  const group = table.runtime && table.headings[0]?.includes(table.runtime) ? table.headings[0] : null;
  const [title = table.view.replace(/^./, (letter) => letter.toUpperCase()), ...headings] =
    table.headings.slice(group ? 1 : 0);
  addPage(group, title, new Section()).content.entries.push({ table, headings });
  const listing = listings.find((each) => each.table === table);
  if (listing) listing.page = addPage(group, "Source", listing);
}

let page;
const heading = element("h2");
const content = element("div", { id: "page" });
const search = element("input", {
  type: "search",
  placeholder: "Filter  ( / )",
  "aria-label": "Filter",
  input: applySearch,
});

function applySearch() {
  page.search = search.value;
  page.content.filter(
    search.value
      .toLowerCase()
      .split(/\s+/)
      .filter((word) => word),
  );
}

function visit() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const before = page;
  page = pages.get(parameters.get("page")) ?? pages.values().next().value;
  if (!page) return;
  if (page !== before) {
    if (before) Object.assign(before, { scroll: scrollY }).link.ariaCurrent = null;
    page.link.ariaCurrent = "page";
    heading.replaceChildren(page.title, element("small", {}, page.group));
    search.value = page.search;
    content.replaceChildren(page.node());
    scrollTo(0, page.scroll ?? 0);
  }
  page.content.visit(parameters);
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = isDark ? "light" : "dark";
}

function turnPage(by) {
  const all = [...pages.values()];
  all.at((all.indexOf(page) + by) % all.length).link.click();
}

const KEYS = [
  ["/", "filter", () => search.select()],
  ["]", "next page", () => turnPage(1)],
  ["[", "previous page", () => turnPage(-1)],
  ["n", "next hottest line", () => page.content.current?.step(1)],
  ["p", "previous one", () => page.content.current?.step(-1)],
].filter(([key]) => listings.length || !"np".includes(key));

function onKey(event) {
  if (event.target === search) return event.key === "Escape" && !search.value && search.blur();
  const action =
    !event.metaKey && event.ctrlKey === event.altKey && KEYS.find(([key]) => key === event.key)?.[2];
  if (!action) return;
  event.preventDefault();
  action();
}

function menu() {
  const groups = Map.groupBy(pages.values(), ({ group }) => group);
  const links = [...groups].flatMap(([group, members]) => [
    group && element("b", {}, group),
    ...members.map(({ link }) => link),
  ]);
  const keys = KEYS.map(([key, meaning]) => element("li", {}, element("kbd", {}, key), meaning));
  return element(
    "aside",
    {},
    element(
      "p",
      { class: "brand" },
      "opcost",
      element("button", { click: toggleTheme, "aria-label": "Switch between light and dark" }, "◐"),
    ),
    element("nav", { "aria-label": "Pages" }, links),
    element("ul", { class: "keys", "aria-label": "Keys" }, keys),
  );
}

function changedSources() {
  const changed = report.sources.filter((source) => source.changed).map(({ file }) => file);
  const named =
    changed.slice(0, 5).join(", ") + (changed.length > 5 ? ` and ${changed.length - 5} more` : "");
  return (
    changed.length > 0 && note(`Changed since the run, so line numbers may be off: ${named}.`, "note warning")
  );
}

document.title = report.title || "opcost";
document.body.append(
  menu(),
  element(
    "main",
    {},
    element(
      "header",
      {},
      element("h1", {}, report.title),
      report.notes.map((text) => note(text)),
      changedSources(),
    ),
    pages.size > 0 && element("div", { class: "toolbar" }, heading, search),
    content,
  ),
);
history.scrollRestoration = "manual";
addEventListener("hashchange", visit);
addEventListener("keydown", onKey);
visit();
