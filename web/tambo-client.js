// The parts of @tambo-ai/client that the component registry uses. The package is CommonJS, so importing
// all of it would bundle Tambo's cloud client and an MCP client too.
export * from "./node_modules/@tambo-ai/client/esm/schema/index.js";
export * from "./node_modules/@tambo-ai/client/esm/model/mcp-server-info.js";
