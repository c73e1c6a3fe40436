// Building elements. Strings only ever become text nodes and attribute values, never markup.

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

function lazy(make) {
  let made;
  return () => (made ??= make());
}

// A sentence, with what it has between backticks as code.
function note(text, className = "note") {
  const parts = text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? element("code", {}, part) : part));
  return element("p", { class: className }, parts);
}

function bar(fraction) {
  const width = `width:${Math.min(Math.abs(fraction), 1) * 100}%`;
  return element(
    "span",
    { class: "track" },
    element("span", { class: fraction < 0 ? "fall" : "", style: width }),
  );
}

// Makes `button` show and hide what `make` builds, after `anchor`.
function disclose(button, anchor, make) {
  const content = lazy(make);
  button.setAttribute("aria-expanded", false);
  button.addEventListener("click", () => {
    const opens = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", opens);
    if (opens) anchor.after(content());
    else content().remove();
  });
  anchor.addEventListener("click", (event) => {
    if (!event.target.closest("a, button") && getSelection().isCollapsed) button.click();
  });
}

// Lines of output or a command, with a button that copies them.
function verbatim(text) {
  const block = element("pre", { tabindex: 0 }, text);
  const copy = async () => {
    getSelection().selectAllChildren(block);
    // A page that is not served securely has no `clipboard`.
    const written = navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    button.textContent = (await written) || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  };
  const reset = () => (button.textContent = "Copy");
  const button = element(
    "button",
    { class: "control", click: copy, blur: reset, "aria-live": "polite" },
    "Copy",
  );
  return element("div", { class: "verbatim" }, block, button);
}

// A file's name, which loses its start when it has no room.
const filePath = (content, tag = "span") => element(tag, { class: "path" }, element("bdi", {}, content));

// The address of a page, or of a place in the source.
function address(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined);
  return `#${new URLSearchParams(given)}`;
}
