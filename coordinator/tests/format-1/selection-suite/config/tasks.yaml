tasks:
  think:
    category: design
    expected_skills: [sketch]
    allowed_skills: [build]
    prompt: I would like a new feature here.
    trigger_hint: Talk it through with me first.
