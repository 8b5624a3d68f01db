import { existsSync, readFileSync } from "node:fs";

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";

import { urlOf } from "./batches.js";

/** @typedef {import("@playwright/test").Page} Page */

const PHONE = { width: 360, height: 740 };
const LAPTOP = { width: 1440, height: 900 };
const WALL = { width: 1920, height: 1080 };

// Every test fails on a console message, a dialog, or a request for anything but a file on disk.
const test = base.extend({
  page: async ({ page }, use) => {
    /** @type {string[]} */
    const surprises = [];
    page.on("console", (message) => surprises.push(message.text()));
    page.on("pageerror", (error) => surprises.push(error.message));
    page.on("dialog", (dialog) => {
      surprises.push(dialog.message());
      return dialog.dismiss();
    });
    page.on("request", (request) => {
      const isFromTheReport = request.frame().url().endsWith("report.html") && !request.isNavigationRequest();
      if (isFromTheReport || !request.url().startsWith("file:")) {
        surprises.push(request.url());
      }
    });
    await page.context().setOffline(true);
    await use(page);
    expect(surprises).toEqual([]);
  },
});

/** @param {Page} page */
async function expectAccessible(page) {
  // Axe would count a button that has scrolled partly under the menu as too small.
  await page.locator("html").evaluate((root) => root.scrollTo(0, 0));
  // To preload, axe would fetch the stylesheet, which the page's policy forbids.
  const options = { preload: false, rules: { "target-size": { enabled: true } } };
  const { violations } = await new AxeBuilder({ page }).options(options).analyze();
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
  const overflow = await page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
  expect(overflow, "the page scrolls sideways").toBe(0);
}

/** @param {Page} page */
function unfoldAll(page) {
  return page.locator("details.fold").evaluateAll((folds) => folds.forEach((fold) => fold.toggleAttribute("open", true)));
}

for (const [batch, colorScheme, viewport] of /** @type {const} */ ([
  ["typical", "light", WALL],
  ["typical", "dark", PHONE],
  ["rehearsal", "dark", WALL],
  ["hostile", "light", PHONE],
  ["decided", "light", PHONE],
  ["forked", "light", PHONE],
  ["measured", "dark", PHONE],
  ["selection", "dark", WALL],
  ["selection", "light", PHONE],
])) {
  test(`${batch} is accessible in ${colorScheme} at ${viewport.width} pixels`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await page.goto(urlOf(batch));
    await unfoldAll(page);
    await expectAccessible(page);
    await page.locator("#config-1 tbody a").first().click();
    await page.locator(".call summary").first().click();
    await expectAccessible(page);
  });
}

test("a batch without runs is accessible", async ({ page }) => {
  await page.goto(urlOf("unstarted"));
  await expect(page.getByRole("heading", { level: 1 })).toContainText("No run has been scored");
  await expectAccessible(page);
});

test("a selection batch opens on its intervals, and a heat map leads to a run's skills", async ({ page }) => {
  await page.goto(urlOf("selection"));
  for (const title of ["F1 by condition", "The hint's effect"]) {
    await expect(page.locator("figure", { hasText: title })).toBeInViewport({ ratio: 1 });
  }
  await expect(page.locator(".terms")).toContainText(/F1 is 100% when.*“triggered” condition adds a hint/);
  await page.locator("#tasks tr", { hasText: "task_3" }).getByRole("link").first().click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("alpha-task_3-r1");
  await expect(page.locator("tr", { hasText: "✗ extra" })).toContainText("Skill(<b>stray</b>)");
});

test("the first screen says which of eight configs to choose, and what each is", async ({ page }) => {
  await page.setViewportSize(LAPTOP);
  await page.goto(urlOf("crowded"));
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Choose looper-6.2.0-with-inline-review");
  await expect(page.locator(".tasks").first()).toContainText("Let customers pay in parts.");
  await expect(page.locator(".cards article")).toHaveCount(8);
  await expect(page.locator(".cards article").last()).toBeInViewport({ ratio: 1 });
  await expect(page.locator(".cards article").last()).toContainText("24 capped");
  const colours = await page.locator(".cards h2 path").evaluateAll((all) => all.map((it) => it.getAttribute("fill")));
  expect(new Set(colours).size).toBe(8);
});

test("the verdict and the cost per stage fill the first screen at 1080p", async ({ page }) => {
  for (const batch of ["typical", "rehearsal"]) {
    await page.goto(urlOf(batch));
    await expect(page.getByRole("heading", { level: 1 })).toBeInViewport({ ratio: 1 });
    await expect(page.locator("figure", { hasText: "Cost by stage" })).toBeInViewport({ ratio: 0.9 });
  }
});

test("with a rule, the first screen says which config is worth it", async ({ page }) => {
  await page.goto(urlOf("decided"));
  await expect(page.locator(".cards .answer")).toHaveText(["baseline", "worth it", "not worth it"]);
  await page.getByText("How sure each verdict is").click();
  await expect(page.getByText("lean is worth it; lavish is not worth it")).toBeVisible();
  await expect(page.getByText("Stopping early saved 6 of 36 planned runs")).toBeVisible();
  await expect(page.getByRole("table", { name: "Two claims" })).toContainText("On tasks like these");
});

test("the first screen says how often a fork's change was reached, and a run's page where it left", async ({ page }) => {
  await page.setViewportSize(LAPTOP);
  await page.goto(urlOf("forked"));
  for (const text of ["to short-review was reached in 8 of 12 runs", "to new-debugging went untested"]) {
    await expect(page.locator(".alert", { hasText: text })).toBeInViewport({ ratio: 1 });
  }
  await page.goto(urlOf("forked", "run-pages/short-review-task-1-r1.html"));
  await page.getByRole("navigation").getByRole("link", { name: "Fork" }).click();
  await expect(page.getByText("Here the fork left its parent")).toBeInViewport({ ratio: 1 });
});

test("on a phone, the first screen has the answer and what goes with it", async ({ page }) => {
  await page.setViewportSize(PHONE);
  for (const [batch, text] of [
    ["forked", "short-review is still open"],
    ["trimmed", "kit-trimmed is kit without polish and ponder"],
    ["judged", "so they are model-labelled"],
    ["measured", "flow-bench matrix --out"],
  ]) {
    await page.goto(urlOf(batch));
    await expect(page.getByRole("heading", { level: 1 })).toBeInViewport({ ratio: 1 });
    await expect(page.locator("#verdict").getByText(text)).toBeInViewport({ ratio: 1 });
  }
});

test("a long table shows all of its rows, or says how many it holds back", async ({ page }) => {
  await page.goto(urlOf("judged"));
  await expect(page.locator("#tasks tbody tr:visible")).toHaveCount(24);
  expect(await page.locator("#tasks .scroll").evaluate((box) => box.scrollHeight - box.clientHeight)).toBe(0);
  await expect(page.locator("#tasks tfoot")).toHaveCSS("position", "static");

  await page.goto(urlOf("trimmed"));
  await expect(page.locator("#tasks tbody tr:visible")).toHaveCount(40);
  await page.locator("#tasks").getByRole("button", { name: "Show all 48 rows" }).click();
  await expect(page.locator("#tasks tbody tr:visible")).toHaveCount(48);
});

test("no table is clipped, at 1440 pixels or on a phone", async ({ page }) => {
  await page.setViewportSize(LAPTOP);
  await page.goto(urlOf("crowded"));
  await unfoldAll(page);
  const clipped = () =>
    page
      .locator(".scroll")
      .evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.ariaLabel));
  expect(await clipped()).toEqual([]);

  await page.setViewportSize(PHONE);
  await expect.poll(clipped, { timeout: 120_000 }).toEqual([]);
  await expect(page.locator("#tasks tbody td").last()).toHaveAttribute("data-column", /^looper-.*-larger-model$/);
});

test("names in a chart stay apart and unlike, however narrow it is", async ({ page }) => {
  await page.goto(urlOf("crowded"));
  for (const viewport of [PHONE, LAPTOP]) {
    await page.setViewportSize(viewport);
    const labels = await page
      .locator("figure", { hasText: "Cost against score" })
      .locator("svg svg text")
      .evaluateAll((all) => all.map((text) => ({ text: text.textContent, box: text.getBoundingClientRect().toJSON() })));
    const shown = labels.filter(({ box }) => box.width > 0);
    expect(new Set(shown.map(({ text }) => text)).size).toBe(8);
    for (const [place, { box: a }] of shown.entries()) {
      const others = shown.slice(place + 1).map(({ box }) => box);
      expect(others.filter((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).toEqual([]);
    }
    for (const chart of ["Cost against score", "Cost by stage", "Score as the money is spent"]) {
      const names = page.locator("figure", { hasText: chart }).locator(".legend > span, .plot > p");
      await expect(names.filter({ hasText: "looper-6.2.0-with-double-review-on-the-larger-model" })).toBeVisible();
    }
  }
});

test("two clicks lead from a number to its transcript, and Back returns", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await page.locator(".cards article", { hasText: "loop" }).first().getByRole("link", { name: "$" }).click();
  await page.locator(":target").getByRole("link", { name: "loop-r2" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("loop-r2");
  for (const text of ["Timeline", "Let customers pay", "Now request 2.", "echo The balance", "-pay();", "31 passed"]) {
    await expect(page.getByText(text).first()).toBeVisible();
  }
  await page.goBack();
  await expect(page.locator("#config-1")).toBeInViewport();
});

test("Back keeps the place after a link to a section was used", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await page.getByRole("navigation").getByRole("link", { name: "Bill" }).click();
  await page.getByText("Proof that each config got its packs").click();
  const link = page.locator("#treatment").getByRole("link", { name: "steps-r3" });
  await link.click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("steps-r3");
  await page.goBack();
  await expect(link).toBeInViewport();
  await expect(page.getByRole("navigation")).toBeInViewport();
});

test("a stage's bar leads to that stage's calls, each with its cost", async ({ page }) => {
  await page.goto(urlOf("typical"));
  const bars = page.locator("figure", { hasText: "Cost by stage" });
  await bars.locator("a", { hasText: "executing-plans" }).locator("rect").click();
  const stage = page.locator(":target");
  await expect(stage.getByRole("heading")).toContainText("executing-plans");
  await expect(stage.getByRole("heading")).toBeInViewport();
  await expect(stage.getByText(/This is the run loop-r\d.*median cost/)).toBeInViewport({ ratio: 1 });
  await expect(stage.locator(".request").first()).toContainText(/\$0\.\d+[^]*Now request \d+\.[^]*Bash/);
});

test("a table sorts by value and filters, its total stays last, and Back keeps all that", async ({ page }) => {
  await page.goto(urlOf("typical") + "#stages");
  const stages = page.locator("#stages").getByRole("table", { name: /^loop/ });
  await stages.getByRole("button", { name: "Time" }).click();
  await expect(stages.getByRole("rowheader").first()).toHaveText("direct");
  await stages.getByRole("button", { name: "Time" }).click();
  // It has minutes, and the others have a larger number of seconds.
  await expect(stages.getByRole("rowheader").first()).toHaveText("executing-plans");
  await expect(stages.getByRole("rowheader").last()).toHaveText("Total");

  await page.getByRole("searchbox", { name: "Filter What each skill" }).fill("review loop");
  await expect(page.getByRole("table", { name: "What each skill" }).getByRole("rowheader")).toHaveText([/^code-review/]);

  await stages.getByRole("link", { name: "executing-plans" }).click();
  await page.waitForURL(/run-pages/);
  await page.goBack();
  await expect(stages.getByRole("rowheader").first()).toHaveText("executing-plans");
  await expect(page.getByRole("table", { name: "What each skill" }).getByRole("rowheader")).toHaveCount(1);
  const filter = page.getByRole("searchbox", { name: "Filter What each skill" });
  await expect(filter).toHaveValue("review loop");
  await filter.fill("nothing");
  await expect(page.getByText("No row matches “nothing”.")).toBeVisible();
});

test("a chart downloads as its file", async ({ page }) => {
  await page.goto(urlOf("typical"));
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download The bill" }).click();
  const file = readFileSync(new URL(urlOf("typical", "charts/cost-by-item.svg")), "utf8");
  expect(readFileSync(await (await download).path(), "utf8")).toBe(file);
});

test("a run opens beside its counterpart in the baseline, or beside any other", async ({ page }) => {
  await page.goto(urlOf("typical", "run-pages/loop-r2.html"));
  await page.getByRole("link", { name: "Open side by side" }).click();
  const heading = (/** @type {string} */ side) => page.getByTitle(side).contentFrame().getByRole("heading", { level: 1 });
  await expect(heading("First run")).toHaveText("loop-r2");
  await expect(heading("Second run")).toHaveText("bare-r2");
  await page.getByRole("combobox", { name: "Second run" }).selectOption({ label: "steps-r1" });
  await expect(heading("Second run")).toHaveText("steps-r1");
  await expect(page).toHaveURL(/#loop-r2.html,steps-r1.html$/);

  await page.getByTitle("Second run").contentFrame().getByRole("link", { name: "bare-r1" }).click();
  await expect(page.getByRole("combobox", { name: "Second run" })).toHaveValue("bare-r1.html");
  await expect(page).toHaveURL(/#loop-r2.html,bare-r1.html$/);

  await page.goto(urlOf("judged", "run-pages/bare-case-3-r1.html"));
  await page.getByRole("link", { name: "Open side by side" }).click();
  await expect(heading("Second run")).toHaveText("pack-case-3-r1");
  await page.getByRole("combobox", { name: "First run" }).selectOption({ label: "pack-case-5-r1" });
  await expect(heading("Second run")).toHaveText("bare-case-5-r1");
  await page.goto(urlOf("judged", "run-pages/+compare.html") + "#bare-case-1-r1.html,pack-case-2-r1.html");
  await expect(heading("First run")).toHaveText("bare-case-1-r1");
  await expect(page.getByRole("status")).toHaveText("These runs are of different tasks: case-1 and case-2.");

  await page.goto(urlOf("judged"));
  await page.getByRole("link", { name: "Compare two runs" }).click();
  await expect(heading("First run")).toHaveText("pack-case-0-r1");
  await expect(heading("Second run")).toHaveText("bare-case-0-r1");
});

test("the keyboard alone reaches a run, opens a tool call and returns", async ({ page }) => {
  /** @param {RegExp} name */
  async function activate(name) {
    for (let presses = 0; presses < 60; presses += 1) {
      await page.keyboard.press("Tab");
      if (name.test(await page.locator(":focus").innerText())) {
        return page.keyboard.press("Enter");
      }
    }
    throw new Error(`The keyboard does not reach ${name}.`);
  }
  await page.goto(urlOf("typical"));
  await activate(/^\$/);
  await expect(page.locator("#config-0")).toBeInViewport();
  await activate(/^bare-r1$/);
  await page.waitForURL(/bare-r1/);
  await activate(/^Calls$/);
  await activate(/^Bash/);
  await expect(page.locator(".call[open]")).toContainText("command: echo");
  await page.goto(urlOf("typical", "run-pages/bare-r1.html"));
  await activate(/^Report$/);
  await expect(page.locator("#verdict")).toBeInViewport();
});

test("a dot leads to its run", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await page.locator("#charts svg a", { hasText: "loop-r2" }).locator("path").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("loop-r2");
});

test("a rehearsal says so wherever the reader is", async ({ page }) => {
  for (const file of ["report.html", "run-pages/loop-r1.html"]) {
    await page.goto(urlOf("rehearsal", file));
    await page.locator("main > :last-child").scrollIntoViewIfNeeded();
    await expect(page.getByText("REHEARSAL: a scripted model")).toBeInViewport({ ratio: 1 });
  }
});

test("hostile text stays text", async ({ page }) => {
  for (const file of ["report.html", "run-pages/run+4.html"]) {
    await page.goto(urlOf("hostile", file));
    await expect(page.locator("main")).toContainText("<script>alert(1)</script>");
    await expect(page.locator("main script, img, [onerror], body style")).toHaveCount(0);
  }
});

for (const [batch, file] of [
  ["hostile", "report.html"],
  ["hostile", "run-pages/run+4.html"],
  ["crowded", "report.html"],
  ["typical", "run-pages/loop-r1.html"],
]) {
  test(`every link in ${file} of the ${batch} batch leads to something inside it`, async ({ page }) => {
    await page.goto(urlOf(batch, file));
    const links = await page.locator("a:not([download])").evaluateAll((all) => all.map((a) => a.getAttribute("href") ?? ""));
    const broken = [...new Set(links)].filter((link) => {
      const target = new URL(link, page.url());
      if (!target.href.startsWith(urlOf(batch, "")) || !existsSync(target)) {
        return true;
      }
      const namesAPlace = target.hash && !target.pathname.endsWith("compare.html");
      return namesAPlace && !readFileSync(target, "utf8").includes(`id="${target.hash.slice(1)}"`);
    });
    expect(broken).toEqual([]);
  });
}

test("no label spills out of its segment or its chart at any width", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await unfoldAll(page);
  for (const width of [320, 390, 768, 1024, 1366, 1920]) {
    await page.setViewportSize({ width, height: 900 });
    const spilled = await page.locator(".plot > svg").evaluateAll((charts) =>
      charts.flatMap((chart) => {
        const boxes = [...chart.querySelectorAll(".block"), chart].map((box) => box.getBoundingClientRect());
        const spills = (/** @type {SVGTextElement} */ text) => {
          const { left, right, top, width: length } = text.getBoundingClientRect();
          const box = boxes.find((b) => b.left <= left + 1 && left < b.right && b.top <= top + 1 && top < b.bottom);
          return length > 0 && (!box || right > box.right + 1);
        };
        return [...chart.querySelectorAll("text")].filter(spills).map((text) => text.textContent);
      }),
    );
    expect(spilled, `at ${width} pixels`).toEqual([]);
  }
});

test("a chart's file opens by itself and carries the rehearsal notice", async ({ page }) => {
  await page.goto(urlOf("rehearsal", "charts/cost-by-stage.svg"));
  await expect(page.locator("parsererror")).toHaveCount(0);
  await expect(page.locator("text").first()).toContainText("REHEARSAL");
});
