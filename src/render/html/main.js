// The pages, and moving between them.

const QUESTIONS = { where: "Where is the cost?", what: "What ran?", why: "Why no faster?" };
const pages = new Map();

function addPage(group, topic, title, content) {
  const id = group ? `${group}/${title}` : title;
  if (!pages.has(id)) {
    const link = element("a", { href: address({ page: id }) }, title);
    pages.set(id, { id, group, topic, title, content, link, node: lazy(() => content.build()), search: "" });
    content.page = pages.get(id);
  }
  return pages.get(id);
}

function addPages() {
  const runtimes = new Set(tables.flatMap(({ runtime }) => runtime ?? []));
  const hasOverview = report.tone || (tables.length > 2 && tables.some(({ topic }) => topic));
  const overview = hasOverview && addPage(null, null, "Overview", new Overview());
  for (const table of tables) {
    if (overview && table.topic === "overview") {
      const isOfTheOnlyRuntime = runtimes.size === 1 && runtimes.has(table.headings[0]);
      overview.content.add(table, table.headings.slice(isOfTheOnlyRuntime ? 1 : 0));
      continue;
    }
    const group = table.runtime && table.headings[0]?.includes(table.runtime) ? table.headings[0] : null;
    const [title = table.view.replace(/^./, (letter) => letter.toUpperCase()), ...headings] =
      table.headings.slice(group ? 1 : 0);
    const [flame, listing] = [flames, listings].map((all) => all.find((each) => each.table === table));
    if (flame) addPage(group, table.topic, "Flame graph", flame);
    table.page = addPage(group, table.topic, title, new Section());
    table.page.content.add(table, headings);
    if (listing) addPage(group, table.topic, "Source", listing);
  }
}

// The pages by runtime, and then by the question that they answer.
function orderedPages() {
  const rank = ({ topic, content }) => 2 * Object.keys(QUESTIONS).indexOf(topic) - (content instanceof Flame);
  const groups = [...Map.groupBy(pages.values(), ({ group }) => group).values()];
  return groups.flatMap((members) => members.sort((one, other) => rank(one) - rank(other)));
}

addPages();

let page;
const heading = element("h2");
const content = element("div", { id: "page", focusin: (event) => (page.focus = event.target) });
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
  page = pages.get(parameters.get("page")) ?? orderedPages()[0];
  if (!page) return;
  if (page !== before) {
    if (before) Object.assign(before, { scroll: scrollY }).link.ariaCurrent = null;
    page.link.ariaCurrent = "page";
    heading.replaceChildren(page.title, element("small", {}, page.group));
    search.value = page.search;
    content.replaceChildren(page.node());
    scrollTo(0, page.scroll ?? 0);
    if (content.contains(page.focus ?? null) && !document.activeElement.closest("aside")) {
      page.focus.focus({ preventScroll: true });
    }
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
  const all = orderedPages();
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
  const links = orderedPages().flatMap(({ group, topic, link }, place, all) => {
    const isNewGroup = group !== all[place - 1]?.group;
    const question = (isNewGroup || topic !== all[place - 1].topic) && all.length > 2 && QUESTIONS[topic];
    return [isNewGroup && group && element("b", {}, group), question && element("small", {}, question), link];
  });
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
  pages.size > 1 ? menu() : "",
  element(
    "main",
    {},
    element(
      "header",
      {},
      element("h1", {}, report.title),
      report.notes.map((text, place) =>
        note(text, report.tone && !place ? `verdict ${report.tone}` : "note"),
      ),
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
