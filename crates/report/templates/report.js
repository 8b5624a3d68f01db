// Sorts and filters tables, keeps the reader's place, and fills the page of two runs.

const FILTER_FROM_ROWS = 9;
/** More rows than these would bury the sections that follow. */
const MOST_OPEN_ROWS = 40;
const phone = matchMedia("(width < 40rem)");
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
 * What the reader has done to a table.
 * @typedef {{ column?: number, way?: number, filter?: string, isWhole?: boolean }} Arrangement
 */

/**
 * A browser restores how far a page was scrolled, but not what was unfolded, sorted or filtered.
 * @type {{ open?: boolean[], tables: Record<number, Arrangement> }}
 */
const state = { tables: {}, ...history.state };

function remember() {
  history.replaceState(state, "");
}

/**
 * Cells without a figure come last either way.
 * @param {HTMLTableRowElement[]} rows
 * @param {number} column
 * @param {number} way
 */
function sorted(rows, column, way) {
  const keyed = rows.map((row) => {
    const text = row.cells[column]?.firstChild?.textContent?.trim() ?? "";
    return { row, text, figure: figureOf(text) };
  });
  keyed.sort((a, b) => {
    if (a.figure !== null && b.figure !== null) {
      return way * (a.figure - b.figure);
    }
    return Number(a.figure === null) - Number(b.figure === null) || way * collator.compare(a.text, b.text);
  });
  return keyed.map(({ row }) => row);
}

/**
 * @param {HTMLTableRowElement[]} rows
 * @param {string} filter
 */
function matching(rows, filter) {
  const words = filter.toLowerCase().split(/\s+/);
  return rows.filter((row) => {
    const text = [...row.cells].map((cell) => cell.textContent?.toLowerCase()).join(" ");
    return words.every((word) => text.includes(word));
  });
}

/**
 * @param {(Node | string)[]} label
 * @param {() => void} onClick
 */
function button(label, onClick) {
  const element = document.createElement("button");
  element.append(...label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Adds sorting and a filter, and shortens a very long table that lies open.
 * @param {HTMLTableElement} table
 * @param {number} place Among the page's tables.
 */
function addControls(table, place) {
  const body = table.tBodies[0];
  const headings = [...table.rows[0].cells];
  const original = [...body.rows];
  const status = document.createElement("p");
  status.className = "note shown-rows";
  status.role = "status";
  table.closest(".scroll")?.after(status);

  function arrange() {
    const { column, way = 1, filter = "", isWhole } = state.tables[place] ?? {};
    if (column !== undefined) {
      sorted(original, column, way).forEach((row) => body.append(row));
      for (const heading of headings) {
        heading.ariaSort = heading.cellIndex === column ? (way > 0 ? "ascending" : "descending") : null;
      }
    }
    const rows = [...body.rows];
    const found = filter ? matching(rows, filter) : rows;
    const shown = new Set(table.closest(".lead") && !isWhole ? found.slice(0, MOST_OPEN_ROWS) : found);
    rows.forEach((row) => row.toggleAttribute("hidden", !shown.has(row)));
    if (found.length === 0) {
      status.replaceChildren(`No row matches “${filter}”.`);
    } else if (shown.size < found.length) {
      const showAll = button([`Show all ${found.length} rows`], () => {
        change({ isWhole: true });
        table.parentElement?.focus({ preventScroll: true });
      });
      status.replaceChildren(`These are the first ${shown.size} rows. `, showAll);
    } else {
      status.replaceChildren(...(shown.size < rows.length ? [`The filter leaves ${shown.size} of ${rows.length} rows.`] : []));
    }
  }

  /** @param {Arrangement} changes */
  function change(changes) {
    state.tables[place] = { ...state.tables[place], ...changes };
    arrange();
    remember();
  }

  for (const heading of headings) {
    const sort = () => change({ column: heading.cellIndex, way: heading.ariaSort === "ascending" ? -1 : 1 });
    heading.append(button([...heading.childNodes], sort));
  }
  if (original.length >= FILTER_FROM_ROWS) {
    const input = document.createElement("input");
    input.type = "search";
    input.placeholder = "Filter rows";
    input.ariaLabel = `Filter ${table.ariaLabel}`;
    input.value = state.tables[place]?.filter ?? "";
    input.addEventListener("input", () => change({ filter: input.value }));
    table.closest(".panel")?.querySelector(".panel-head")?.append(input);
  }
  arrange();
}

/** On a phone, each table that would scroll sideways becomes a list of blocks. */
function stackWideTables() {
  const shown = [...document.querySelectorAll("table")].filter((table) => !table.closest("details.fold:not([open])"));
  if (!phone.matches) {
    shown.forEach((table) => table.classList.remove("stacked"));
    return;
  }
  for (const table of shown.filter((table) => table.offsetWidth > (table.parentElement?.offsetWidth ?? 0))) {
    const columns = [...table.rows[0].cells].map((heading) => heading.textContent ?? "");
    for (const cell of table.querySelectorAll("td")) {
      cell.dataset.column = columns[cell.cellIndex];
    }
    table.classList.add("stacked");
  }
}

/** Unfolds what the address names. */
function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  const fold = target?.closest("details");
  if (target && fold && !fold.open) {
    fold.open = true;
    stackWideTables();
    target.scrollIntoView();
  }
}

function keepFolds() {
  const folds = [...document.querySelectorAll("details.fold")];
  const rememberFolds = () => {
    state.open = folds.map((fold) => fold.hasAttribute("open"));
    remember();
  };
  folds.forEach((fold, place) => fold.toggleAttribute("open", state.open?.[place] ?? false));
  stackWideTables();
  if (!state.open) {
    revealTarget();
  }
  for (const fold of folds) {
    fold.addEventListener("toggle", () => {
      stackWideTables();
      rememberFolds();
    });
  }
  addEventListener("hashchange", () => {
    revealTarget();
    rememberFolds();
  });
}

/** Keeps the two menus, the two frames and the address in step. The address lets a pair be sent to someone. */
function compareRuns() {
  const menus = [...document.querySelectorAll("select")];
  const frames = [...document.querySelectorAll("iframe")];
  const warning = document.querySelector(".alert");
  const chosen = (/** @type {number} */ side) => menus[side].selectedOptions[0];
  const taskOf = (/** @type {number} */ side) => chosen(side).closest("optgroup")?.label;
  const has = (/** @type {unknown} */ page) => [...menus[0].options].some(({ value }) => value === page);
  const counterpart = () => chosen(0).dataset.counterpart || chosen(0).value;

  function describe() {
    history.replaceState(null, "", `#${menus.map(({ value }) => value).join(",")}`);
    const isSameTask = taskOf(0) === taskOf(1);
    warning?.replaceChildren(...(isSameTask ? [] : [`These runs are of different tasks: ${taskOf(0)} and ${taskOf(1)}.`]));
  }

  /** @param {number} side */
  function load(side) {
    frames[side].contentWindow?.location.replace(new URL(menus[side].value, location.href));
  }

  function followAddress() {
    const [first, second] = location.hash.slice(1).split(",");
    menus[0].value = [first, document.body.dataset.first].find(has) ?? menus[0].options[0].value;
    menus[1].value = has(second) ? second : counterpart();
    menus.forEach((_, side) => load(side));
    describe();
  }

  menus.forEach((menu, side) => {
    menu.addEventListener("change", () => {
      load(side);
      if (side === 0 && taskOf(0) !== taskOf(1)) {
        menus[1].value = counterpart();
        load(1);
      }
      describe();
    });
  });
  // A link within a frame may lead to another run. A page on disk cannot look into its frames, so they report it.
  addEventListener("message", ({ source, data }) => {
    const side = frames.findIndex((frame) => frame.contentWindow === source);
    if (side >= 0 && has(data)) {
      menus[side].value = data;
      describe();
    }
  });
  addEventListener("hashchange", followAddress);
  if (menus[0].length > 0) {
    followAddress();
  }
}

if (document.body.classList.contains("compare")) {
  compareRuns();
} else {
  document.querySelectorAll("table").forEach((table, place) => {
    if (table.tBodies[0].rows.length > 1) {
      addControls(table, place);
    }
  });
  keepFolds();
  addEventListener("resize", stackWideTables);
  if (parent !== window) {
    addEventListener("pageshow", () => parent.postMessage(location.pathname.split("/").pop(), "*"));
  }
}
