/** In the order in which they were bought. */
export async function listTools(store) {
  return store.all("tools");
}

export async function search(store, words) {
  const tools = await listTools(store);
  return tools.filter((tool) => tool.name.toLowerCase().includes(words.trim()));
}

export async function mostBorrowed(store, count = 3) {
  const [tools, loans] = await Promise.all([listTools(store), store.all("loans")]);
  const times = (tool) => loans.filter((loan) => loan.toolId === tool.id).length;
  return tools.sort((a, b) => times(b) - times(a)).slice(0, count);
}
