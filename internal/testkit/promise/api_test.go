package promise

import (
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "example.com/weir/"

// For these, the fields and methods of internal types count too, as users get at them by
// aliases and results. That is what apidiff would miss.
var forUsers = []string{"workflow", "workflow/command", "queue"}

type walk struct {
	offers
	deep bool
	seen map[*types.TypeName]bool
}

func (o offers) goAPI(t *testing.T) {
	paths := slices.Concat(forUsers, []string{"aggregate", "dedup", "partition", "profiles", "rebalance"})
	for i := range paths {
		paths[i] = module + paths[i]
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.FailNow()
	}
	for _, p := range loaded {
		w := walk{o, slices.Contains(forUsers, strings.TrimPrefix(p.PkgPath, module)), map[*types.TypeName]bool{}}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				w.object(p.Name+"."+name, object)
			}
		}
	}
}

func (w walk) object(name string, object types.Object) {
	switch object := object.(type) {
	case *types.TypeName:
		w.add("go type", name, w.spell(types.Unalias(object.Type())))
		if named, isNamed := types.Unalias(object.Type()).(*types.Named); isNamed {
			w.members(named)
		}
	case *types.Const:
		w.add("go const", name, w.spell(object.Type()))
	default:
		w.add("go", name, w.spell(object.Type()))
	}
}

func (w walk) members(named *types.Named) {
	if w.seen[named.Obj()] {
		return
	}
	w.seen[named.Obj()] = true
	name := named.Obj().Pkg().Name() + "." + named.Obj().Name()
	for method := range named.Origin().Methods() {
		if method.Exported() {
			w.object(name+"."+method.Name(), method)
		}
	}
	fields, isStruct := named.Origin().Underlying().(*types.Struct)
	if !isStruct { // an interface is one line, as a new method breaks what implements it
		w.add("go type", name, "is", w.spell(named.Origin().Underlying()))
		return
	}
	for field := range fields.Fields() {
		if field.Exported() {
			w.object(name+"."+field.Name(), field)
		} else if inner, isNamed := field.Type().(*types.Named); isNamed && field.Embedded() {
			w.members(inner)
		}
	}
}

// spell writes a type without the names of parameters, and takes in the types that it mentions.
func (w walk) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Signature:
		text := "func" + w.spell(t.Params()) + w.spell(t.Results())
		if t.Variadic() {
			text += "..."
		}
		return text
	case *types.Tuple:
		var parts []string
		for v := range t.Variables() {
			parts = append(parts, w.spell(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Named:
		if p := t.Obj().Pkg(); w.deep && p != nil && strings.HasPrefix(p.Path(), module) {
			w.members(t)
		}
	case interface{ Elem() types.Type }:
		w.spell(t.Elem())
	}
	return types.TypeString(t, (*types.Package).Name)
}
