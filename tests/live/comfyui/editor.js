// Runs in ComfyUI's editor. See editor.py.
app.canvas.stopRendering();

window.judge = {
  async load(workflow) {
    // One name keeps it to one tab.
    await app.loadGraphData(workflow, true, false, "judged", { skipAssetScans: true, silentAssetErrors: true });
  },

  async posts(workflow) {
    await this.load(workflow);
    return (await app.graphToPrompt()).output;
  },

  async savesNew(classes) {
    await this.load({ version: 0.4, nodes: [], links: [] });
    for (const name of classes) app.rootGraph.add(LiteGraph.createNode(name));
    await new Promise((done) => setTimeout(done));
    return app.rootGraph.serialize();
  },

  async savesEdited(workflow, seed) {
    await this.load(workflow);
    const random = () => (seed = (seed * 48271 + 11) % 2147483647) / 2147483647;
    const pick = (items) => items[Math.floor(random() * items.length)];
    const add = (graph, type) => {
      const node = LiteGraph.createNode(type);
      graph.add(node);
      return node;
    };
    const cut = (graph) => {
      const link = pick([...graph.links.values()].filter((each) => !each.originIsIoNode && !each.targetIsIoNode));
      const [from, to] = [graph.getNodeById(link.origin_id), graph.getNodeById(link.target_id)];
      return { link, from, to, out: link.origin_slot, slot: link.target_slot };
    };
    const nudge = (widget) => {
      if (widget.type === "number") widget.value += widget.options.step2 ?? 1;
      else if (widget.type === "toggle") widget.value = !widget.value;
      else if (widget.type === "customtext") widget.value += pick([" more", " {braces}", " // a remark"]);
      else if (widget.type === "combo" && widget.options.values?.length) widget.value = pick(widget.options.values);
    };
    const freeWidget = (node) => pick(node.inputs.filter((input) => input.widget && input.link == null));
    const edits = {
      bypass: (graph) => (pick(graph.nodes).mode = 4),
      bypassMany: (graph) => graph.nodes.forEach((node) => random() < 0.25 && (node.mode = 4)),
      mute: (graph) => (pick(graph.nodes).mode = 2),
      nudge: (graph) => graph.nodes.forEach((node) => node.widgets?.length && nudge(pick(node.widgets))),
      subgraph: (graph) => graph.convertToSubgraph(new Set(graph.nodes.filter(() => random() < 0.4))),
      nativeReroute: (graph) => graph.createReroute([0, 0], cut(graph).link),
      reroute(graph) {
        const { from, to, out, slot } = cut(graph);
        const reroute = add(graph, "Reroute");
        from.connect(out, reroute, 0);
        reroute.connect(0, to, slot);
      },
      primitive(graph) {
        const node = pick(graph.nodes.filter(freeWidget));
        const primitive = add(graph, "PrimitiveNode");
        primitive.connect(0, node, node.inputs.indexOf(freeWidget(node)));
        nudge(primitive.widgets[0]);
      },
      promote(graph) {
        const inside = pick(graph.nodes.filter((node) => node.subgraph)).subgraph;
        const node = pick(inside.nodes.filter(freeWidget));
        const input = freeWidget(node);
        inside.addInput(`${input.name}_${seed}`, input.type).connect(input, node);
      },
      secondUse(graph) {
        const first = pick(graph.nodes.filter((node) => node.subgraph));
        const second = add(graph, first.type);
        second.widgets.forEach(nudge);
      },
      setAndGet(graph) {
        if (!LiteGraph.registered_node_types.SetNode) return;
        const { from, to, out, slot } = cut(graph);
        const [setter, getter] = [add(graph, "SetNode"), add(graph, "GetNode")];
        from.connect(out, setter, 0);
        getter.widgets[0].value = setter.widgets[0].value = `name ${seed}`;
        getter.connect(0, to, slot);
      },
    };
    for (let count = 0; count < 8; count++) {
      const graph = pick([app.rootGraph, app.rootGraph, ...app.rootGraph.subgraphs.values()]);
      try {
        pick(Object.values(edits))(graph);
      } catch {
        // This graph has nothing for that edit to work on.
      }
    }
    await new Promise((done) => requestAnimationFrame(done));
    return app.rootGraph.serialize();
  },
};
