import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { cache } from "./api/cache";
import { Console } from "./shell/Console";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/pages.css";
import "./styles/operations.css";

createRoot(document.getElementById("console")!).render(
  <QueryClientProvider client={cache}>
    <Router base="/console">
      <Console />
    </Router>
  </QueryClientProvider>,
);
