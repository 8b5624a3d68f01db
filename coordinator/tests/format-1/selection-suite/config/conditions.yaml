pack:
  source: pack
conditions:
  claude-triggered: { name: Claude, agent: claude, model: claude-opus-4-6, triggered: true }
