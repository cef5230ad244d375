//! `#[derive(KernelArg)]`, which `broadleaf-device` re-exports and documents.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, parse_macro_input, parse_quote};

/// Implements `KernelArg` for a `#[repr(C)]` struct whose named fields all implement it.
#[proc_macro_derive(KernelArg)]
pub fn derive_kernel_arg(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let name = &input.ident;
    let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new_spanned(name, "KernelArg needs a struct with named fields"));
    };
    if !is_repr_c(&input) {
        return Err(Error::new_spanned(
            name,
            "KernelArg needs #[repr(C)], so that CPU and GPU agree on the layout",
        ));
    }
    let names: Vec<_> = fields.named.iter().map(|field| &field.ident).collect();
    let types: Vec<_> = fields.named.iter().map(|field| &field.ty).collect();
    // The items of a view need not be arguments themselves, so only the spelling tells `Slice<u32>` from `Slice<f32>`.
    // Compilers differ in the spaces that they print.
    let declarations = names
        .iter()
        .zip(&types)
        .map(|(name, ty)| quote!(#name: #ty).to_string().split_whitespace().collect::<String>());
    if input.generics.type_params().next().is_some() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: Copy + Send + Sync));
        for ty in &types {
            bounds.push(parse_quote!(#ty: ::broadleaf_device::KernelArg));
        }
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        // SAFETY: the struct is `repr(C)`, and every field is a `KernelArg` that is visited.
        unsafe impl #parameters ::broadleaf_device::KernelArg for #name #arguments #bounds {
            const LAYOUT: ::broadleaf_device::__private::Layout = ::broadleaf_device::__private::Layout::of::<Self>()
                #(.field(#declarations, <#types as ::broadleaf_device::KernelArg>::LAYOUT))*;

            fn visit_memory(&self, visit: &mut dyn FnMut(::broadleaf_device::__private::Owner)) {
                #(::broadleaf_device::KernelArg::visit_memory(&self.#names, visit);)*
            }
        }
    })
}

fn is_repr_c(input: &DeriveInput) -> bool {
    input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")).any(|attribute| {
        let list = attribute.meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default();
        list.split(',').any(|part| part.trim() == "C")
    })
}
