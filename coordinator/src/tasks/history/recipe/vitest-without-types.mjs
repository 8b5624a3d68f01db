// A vitest reporter that turns off vitest's own type check, which compiles the whole project before any test
// counts. No flag does that in a workspace's projects. The task's `typecheck` compiles it once instead.

/** @typedef {{ config: { typecheck?: { enabled?: boolean } } }} Project */

export default class WithoutTypes {
  /** @param {Project & { projects?: Project[] }} vitest */
  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      if (config.typecheck) config.typecheck.enabled = false;
    }
  }
}
