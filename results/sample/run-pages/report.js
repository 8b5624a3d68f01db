// Sorts and filters tables, keeps the reader's place, and fills the page of two runs.

const FILTER_FROM_ROWS = 9;
/** @type {Record<string, number>} */
const UNITS = { k: 1e3, M: 1e6, min: 60, h: 3600 };
const collator = new Intl.Collator("en", { numeric: true });

/**
 * The figure that a cell begins with, such as `≥$1,200`, `12.5k` or `1.5 min`.
 * @param {string} text
 */
function figureOf(text) {
  const found = /^[≥≈<>]?([+-]?)\$?([\d,]*\.?\d+) ?(k|M|min|h)?(?![\w-])/.exec(text.replace(/ s$/, ""));
  return found ? Number(found[1] + found[2].replaceAll(",", "")) * (UNITS[found[3]] ?? 1) : null;
}

/**
 * Cells without a figure come last either way.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
  const way = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("[aria-sort]")) {
    other.removeAttribute("aria-sort");
  }
  heading.ariaSort = way > 0 ? "ascending" : "descending";
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].firstChild?.textContent?.trim() ?? "";
    return { row, text, figure: figureOf(text) };
  });
  rows.sort((a, b) => {
    if (a.figure !== null && b.figure !== null) {
      return way * (a.figure - b.figure);
    }
    return Number(a.figure === null) - Number(b.figure === null) || way * collator.compare(a.text, b.text);
  });
  for (const { row } of rows) {
    table.tBodies[0].append(row);
  }
}

/** @param {HTMLTableElement} table */
function addSorting(table) {
  for (const heading of table.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
}

/** @param {HTMLTableElement} table */
function addFilter(table) {
  const input = document.createElement("input");
  input.type = "search";
  input.placeholder = "Filter rows";
  input.ariaLabel = `Filter ${table.ariaLabel}`;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of table.tBodies[0].rows) {
      const text = [...row.cells].map((cell) => cell.textContent?.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  table.closest(".panel")?.querySelector(".panel-head")?.append(input);
}

/** Unfolds what the address names. */
function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  const fold = target?.closest("details");
  if (target && fold && !fold.open) {
    fold.open = true;
    target.scrollIntoView();
  }
}

/** A browser restores how far a page was scrolled, but not what was unfolded. */
function keepFolds() {
  const folds = [...document.querySelectorAll("details.fold")];
  const remember = () => history.replaceState({ open: folds.map((fold) => fold.hasAttribute("open")) }, "");
  if (history.state) {
    folds.forEach((fold, place) => fold.toggleAttribute("open", history.state.open[place]));
  } else {
    revealTarget();
  }
  folds.forEach((fold) => fold.addEventListener("toggle", remember));
  addEventListener("hashchange", () => {
    revealTarget();
    remember();
  });
}

/** The address names the two runs, so that the pair can be sent to someone. */
function fillSides() {
  const menus = [...document.querySelectorAll("select")];
  const frames = [...document.querySelectorAll("iframe")];
  const wanted = location.hash.slice(1).split(",");
  menus.forEach((menu, side) => {
    menu.value = wanted[side];
    if (menu.selectedIndex < 0) {
      menu.selectedIndex = side === 1 && menus[0].selectedIndex === 0 ? menu.length - 1 : 0;
    }
    frames[side].src = menu.value;
    menu.addEventListener("change", () => {
      frames[side].contentWindow?.location.replace(menu.value);
      history.replaceState(null, "", `#${menus.map(({ value }) => value).join(",")}`);
    });
  });
}

for (const table of document.querySelectorAll("table")) {
  const rows = table.tBodies[0].rows.length;
  if (rows > 1) {
    addSorting(table);
  }
  if (rows >= FILTER_FROM_ROWS) {
    addFilter(table);
  }
}
if (document.body.classList.contains("compare")) {
  fillSides();
} else {
  keepFolds();
}
