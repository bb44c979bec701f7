/** Next.js answers by throwing, and knows a redirect by the error's `digest`. Such work has succeeded. */
export function isRedirect(error: unknown): error is { digest: string } {
  const { digest } = Object(error) as { digest?: unknown };
  return typeof digest === "string" && digest.startsWith("NEXT_REDIRECT;");
}
