"""Writes a graph of the rehearsal host's nodes as the editor would save it."""

from screentest.rehearsal.engine import SCHEMA


def as_saved(graph):
    nodes, links = {}, []
    for order, (id, entry) in enumerate(graph.items()):
        outputs = [{"name": type, "type": type, "links": []} for type in SCHEMA[entry["class_type"]]["output"]]
        layout = {"pos": [0, 0], "size": [200, 100], "flags": {}, "order": order, "mode": 0, "properties": {}}
        nodes[id] = {"id": int(id), "type": entry["class_type"], "inputs": [], "outputs": outputs, **layout}
    for id, entry in graph.items():
        saved, declared = nodes[id], SCHEMA[entry["class_type"]]["input"]
        saved["widgets_values"] = []
        for name, (type, *_) in {**declared["required"], **declared["optional"]}.items():
            if isinstance(value := entry["inputs"].get(name), list):
                links.append([len(links) + 1, int(value[0]), value[1], int(id), len(saved["inputs"]), type])
                saved["inputs"].append({"name": name, "type": type, "link": len(links)})
                nodes[value[0]]["outputs"][value[1]]["links"].append(len(links))
            elif value is not None:
                saved["widgets_values"] += [value, "randomize"] if name == "seed" else [value]
    return {"nodes": list(nodes.values()), "links": links, "groups": [], "extra": {}, "version": 0.4}
