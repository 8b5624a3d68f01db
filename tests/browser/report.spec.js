import { existsSync } from "node:fs";

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";

import { urlOf } from "./batches.js";

/** @typedef {import("@playwright/test").Page} Page */

const PHONE = { width: 360, height: 740 };
const WALL = { width: 1920, height: 1080 };

// Every test fails on a console message, a dialog, or a request for anything but a page on disk.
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
      if (!request.isNavigationRequest() || !request.url().startsWith("file:")) {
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
  const { violations } = await new AxeBuilder({ page }).options({ rules: { "target-size": { enabled: true } } }).analyze();
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
  const overflow = await page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
  expect(overflow, "the page scrolls sideways").toBe(0);
}

for (const [batch, colorScheme, viewport] of /** @type {const} */ ([
  ["typical", "light", WALL],
  ["typical", "dark", PHONE],
  ["rehearsal", "dark", WALL],
  ["hostile", "light", PHONE],
  ["decided", "light", PHONE],
  ["selection", "dark", WALL],
  ["selection", "light", PHONE],
])) {
  test(`${batch} is accessible in ${colorScheme} at ${viewport.width} pixels`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await page.goto(urlOf(batch));
    await expectAccessible(page);
    await page.locator("#config-1 tbody a").first().click();
    await page.locator(".run:target .call summary").first().click();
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
  await page.locator("#tasks tr", { hasText: "task_3" }).getByRole("link").first().click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("alpha-task_3-r1");
  await expect(page.locator(".run:target tr", { hasText: "✗ extra" })).toContainText("Skill(<b>stray</b>)");
});

test("the verdict and the cost per stage fill the first screen at 1080p", async ({ page }) => {
  for (const batch of ["typical", "rehearsal"]) {
    await page.goto(urlOf(batch));
    await expect(page.getByRole("heading", { level: 1 })).toBeInViewport({ ratio: 1 });
    await expect(page.locator("figure").first()).toContainText("Cost by stage");
    await expect(page.locator("figure").first()).toBeInViewport({ ratio: 1 });
  }
});

test("with a rule, the first screen says which config is worth it, and what stopping saved", async ({ page }) => {
  await page.goto(urlOf("decided"));
  await expect(page.getByRole("heading", { level: 1 })).toContainText("lean is worth it; lavish is not worth it");
  await expect(page.getByText("Stopping early saved 6 of 36 planned runs")).toBeInViewport({ ratio: 1 });
  await expect(page.getByRole("table", { name: "Two claims" })).toContainText("On tasks like these");
});

test("two clicks lead from a number to its transcript, and Back returns", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await page.locator(".cards article", { hasText: "loop" }).getByRole("link", { name: "$" }).click();
  await page.locator(":target").getByRole("link", { name: "loop-r2" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("loop-r2");
  for (const text of ["Timeline", "May a payment exceed", "echo The balance", "-pay();", "31 passed", "# Pay in parts"]) {
    await expect(page.locator(":target").getByText(text).first()).toBeVisible();
  }
  await page.goBack();
  await expect(page.locator("#config-1")).toBeInViewport();
});

test("the keyboard alone reaches a run, opens a tool call and returns", async ({ page }) => {
  /** @param {RegExp} name */
  async function activate(name) {
    for (let presses = 0; presses < 40; presses += 1) {
      await page.keyboard.press("Tab");
      if (name.test(await page.locator(":focus").innerText())) {
        return page.keyboard.press("Enter");
      }
    }
    throw new Error(`The keyboard does not reach ${name}.`);
  }
  await page.goto(urlOf("typical"));
  await activate(/^\$/);
  await activate(/^bare-r1$/);
  await activate(/^Bash/);
  await expect(page.locator(".call[open]")).toContainText("command: echo");
  await page.reload();
  await activate(/^Verdict$/);
  await expect(page.locator("#verdict")).toBeInViewport();
});

test("a dot leads to its run", async ({ page }) => {
  await page.goto(urlOf("typical"));
  await page.locator("#caveats svg a", { hasText: "both-r1" }).locator("path").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("both-r1");
});

test("a rehearsal says so wherever the reader is", async ({ page }) => {
  for (const place of ["", "#provenance", "#run-3"]) {
    await page.goto(urlOf("rehearsal") + place);
    await expect(page.getByText("REHEARSAL: a scripted model")).toBeInViewport({ ratio: 1 });
  }
});

test("hostile text stays text", async ({ page }) => {
  await page.goto(urlOf("hostile") + "#run-3");
  await expect(page.locator(":target .message").first()).toContainText("<script>alert(1)</script>");
  await expect(page.locator("script, img, [onerror], body style")).toHaveCount(0);
});

for (const batch of ["hostile", "large"]) {
  test(`every link of the ${batch} batch leads to something inside it`, async ({ page }) => {
    await page.goto(urlOf(batch));
    const ids = new Set(await page.locator("[id]").evaluateAll((all) => all.map(({ id }) => `#${id}`)));
    const links = await page.locator("a").evaluateAll((all) => all.map((a) => a.getAttribute("href") ?? ""));
    const broken = links.filter((link) => {
      const target = new URL(link, page.url());
      return link.startsWith("#") ? !ids.has(link) : !link.startsWith("runs/") || !existsSync(target);
    });
    expect(broken).toEqual([]);
  });
}

test("no label spills out of its segment or its chart at any width", async ({ page }) => {
  await page.goto(urlOf("typical"));
  for (const width of [320, 390, 768, 1024, 1366, 1920]) {
    await page.setViewportSize({ width, height: 900 });
    const spilled = await page.locator("#overview .plot > svg").evaluateAll((charts) =>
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
