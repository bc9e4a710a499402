// Runs beside Hindsight's TypeScript client: `node hindsight_scenarios.mjs SCENARIO URL BANK`.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { HindsightClient, createClient, createConfig, sdk } from "@vectorize-io/hindsight-client";

const FACT = "Alice Chen works at Northwind.";
const QUESTION = "Where does Alice work?";

const [scenario, baseUrl, bank] = process.argv.slice(2);
const client = new HindsightClient({ baseUrl, apiKey: "a key for another server" });
const lowLevel = createClient(createConfig({ baseUrl }));

async function call(name, path = {}, query = {}) {
  return (await sdk[name]({ client: lowLevel, path: { bank_id: bank, ...path }, query, throwOnError: true })).data;
}

async function statusOf(operation_id) {
  return (await call("getOperationStatus", { operation_id })).status;
}

async function completed(operation) {
  while ((await statusOf(operation)) !== "completed") {
    assert.notEqual(await statusOf(operation), "failed");
    await sleep(50);
  }
}

const scenarios = {
  async retain_and_recall() {
    await client.retain(bank, FACT, { timestamp: new Date("2025-03-01"), tags: ["staff"], metadata: { by: "hr" } });
    await client.retainBatch(bank, [{ content: "Alice Chen works late on Mondays.", tags: ["rota"] }]);
    const tagGroups = [{ not: { tags: ["rota"] } }];
    const found = await client.recall(bank, QUESTION, { tagGroups, includeEntities: true, includeChunks: true });
    assert.deepEqual(found.results.map((each) => [each.text, each.metadata]), [[FACT, { by: "hr" }]]);
    assert.ok("Alice Chen" in found.entities);
    assert.match((await client.reflect(bank, QUESTION, { tagGroups, includeFacts: true })).text, /Northwind/);
    assert.equal((await client.listMemories(bank, { q: "northwind" })).total, 1);
    await assert.rejects(client.retain(bank, "x", { strategy: "a" }), { statusCode: 422, message: /`strategy`/ });
  },

  async banks() {
    assert.ok((await client.getVersion()).features.file_upload_api);
    await client.createBank(bank, { name: "Shop", reflectMission: "Run the shop." });
    await client.updateBankConfig(bank, { reflectMission: "Sell lamps." });
    assert.equal((await client.getBankProfile(bank)).mission, "Sell lamps.");
    const directive = await client.createDirective(bank, "tone", "Answer briefly.");
    await client.updateDirective(bank, directive.id, { content: "Answer in full." });
    assert.equal((await client.listDirectives(bank)).items[0].content, "Answer in full.");
    await client.deleteBank(bank);
    await assert.rejects(client.getBankProfile(bank), { statusCode: 404 });
  },

  async mental_models() {
    await client.retain(bank, FACT);
    const made = await client.createMentalModel(bank, "Employer", QUESTION, { trigger: { refreshAfterConsolidation: true } });
    await completed(made.operation_id);
    assert.match((await client.getMentalModel(bank, made.mental_model_id)).content, /Northwind/);
    await client.deleteMentalModel(bank, made.mental_model_id);
    assert.deepEqual((await client.listMentalModels(bank)).items, []);
  },

  async entities_and_tags() {
    await client.retain(bank, FACT, { tags: ["user:alice", "staff"] });
    const entity = (await call("listEntities")).items.find((each) => each.canonical_name === "Alice Chen");
    assert.equal((await call("getEntity", { entity_id: entity.id })).mention_count, 1);
    assert.deepEqual((await call("listTags", {}, { q: "user:*" })).items, [{ tag: "user:alice", count: 1 }]);
  },

  async retag_and_clear() {
    await client.retain(bank, FACT, { documentId: "staff/1", tags: ["draft"] });
    await client.updateDocument(bank, "staff/1", { tags: ["final"] });
    assert.deepEqual((await client.getDocument(bank, "staff/1")).tags, ["final"]);
    assert.equal((await call("clearBankMemories")).deleted_count, 1);
    assert.equal((await client.listDocuments(bank)).total, 0);
  },

  async files() {
    const files = [new File([FACT], "café notes.md"), new Blob(["The van is blue."], { type: "text/plain" })];
    await completed((await client.retainFiles(bank, files, { context: "handbook" })).operation_ids[1]);
    const [found] = (await client.recall(bank, QUESTION)).results;
    assert.deepEqual([found.document_id.split("#")[0], found.context], ["café notes.md", "handbook"]);
    assert.equal((await client.listDocuments(bank)).total, 2);
  },

  // The server has no worker, so the operation waits.
  async cancel_and_retry() {
    const { operation_id } = await client.createMentalModel(bank, "Employer", QUESTION);
    await call("cancelOperation", { operation_id });
    assert.equal(await statusOf(operation_id), "cancelled");
    await call("retryOperation", { operation_id });
    assert.equal(await statusOf(operation_id), "pending");
  },
};

await scenarios[scenario]();
