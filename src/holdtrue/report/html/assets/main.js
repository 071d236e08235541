// Unpacks what page.py embedded, and draws it.

async function unpacked(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  element.remove();
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const waiting = document.getElementById("waiting");
try {
  const [first, ...pieces] = document.querySelectorAll('script[type="application/gzip"]');
  const overview = await unpacked(first);
  model = overview.model;
  filled(document.getElementById("overview"), {}, drawBlocks(overview.blocks));
  const findings = [];
  for (const piece of pieces) {
    for (const [mark, kind, subjects, headline, when, span, place, blocks] of await unpacked(piece)) {
      findings.push({ id: String(findings.length + 1), mark, kind, subjects, headline, when, span, place, blocks });
    }
  }
  startList(findings);
  waiting.remove();
} catch (error) {
  waiting.textContent = `This browser could not show the report: ${error}`;
  throw error;
} finally {
  document.querySelector("main").removeAttribute("aria-busy");
}
