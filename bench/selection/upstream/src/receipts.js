export function receipt(tool, loan) {
  const due = new Date(loan.dueOn).toLocaleDateString("en-US", { month: "long", day: "numeric" });
  return `${tool.name}: please bring it back by ${due}.`;
}
